// What a job's scheduler says of its nodes and storage. A plan asks if it can, and does without otherwise.
#pragma once

#include "cluster/kube/job_survey.hpp"
#include "cluster/slurm/job_needs.hpp"
#include "workflows/train/site.hpp"

namespace muster::train {

struct SchedulerFacts {
  /// Of the job's nodes. Zero or empty is unknown.
  int64_t gpus_per_node = 0;
  std::string gpu_type;
  std::string architecture;
  cluster::kube::JobSurvey kube;
};

/// Also fills in the settings that follow from the answer. Throws InputError for nodes without GPUs.
SchedulerFacts ask_scheduler(Settings& settings, Remarks& remarks);
/// The same, given Slurm's answer; it leaves out the architecture. `sample` is set to one of the nodes.
SchedulerFacts take_from_slurm(const std::vector<cluster::Partition>& partitions, Settings& settings,
                               Remarks& remarks, std::string& sample);

/// For the cluster and namespace that the settings name.
cluster::kube::Kubectl kubectl_for(const KubeSettings& kube);

/// Refuses a claim or a queue that is not there, and settles kube.topology.
void fit_to_kubernetes(const JobSite& site, const cluster::kube::JobSurvey& survey, Settings& settings,
                       Remarks& remarks);

}  // namespace muster::train
