// What a planned job needs of its nodes and its storage. Each throws InputError for what cannot work.
#pragma once

#include "workflows/train/scheduler_facts.hpp"

namespace muster::train {

/// The programs and the image must be for the nodes' architecture.
void require_architecture(const TrainingJob& job, const JobSite& site);

/// Warns of several nodes that will have no RDMA between them. The profile is a name or a file, or empty.
void check_rdma(const TrainingJob& job, const std::string& profile_name, Remarks& remarks);

/// `folder` is empty for a plan that is only shown, whose folder is yet to be chosen.
void require_storage(const TrainingJob& job, double checkpoint_bytes, const JobSite& site,
                     const SchedulerFacts& facts, const Path& folder);

/// Asks the Hub for each dataset and tokenizer that the job has yet to fetch. A Hub that cannot be reached
/// from this machine is only mentioned.
void require_downloads(const TrainingJob& job, const Path& folder);

}  // namespace muster::train
