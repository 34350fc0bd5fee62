// From a recipe to a job with nothing left to choose, and the files that run it.
#pragma once

#include <map>

#include "model/job_site.hpp"
#include "util/output.hpp"
#include "workflows/train/estimate.hpp"

namespace muster::train {

struct JobPlan {
  TrainingJob job;
  /// For the frameworks whose memory muster can tell.
  std::optional<Estimate> estimate;
  /// What was assumed, and what the user should know.
  Strings notes;
  /// What will make the job slow, or keep it waiting.
  Strings warnings;
  /// Where the files go. On Slurm and this machine, the job's data, checkpoints and log go there too.
  Path folder;
  /// By their paths within the folder.
  std::map<std::string, std::string> files;
};

struct PlanInputs {
  /// Empty for the usual cluster file.
  std::string config;
  JobSite site;
  /// Empty for the usual one.
  std::string folder;
  /// What keeps the job from being submitted is then an error, and no longer a note.
  bool to_submit = false;
  bool asks_scheduler = true;
};

/// Asks the job's scheduler if this machine can reach it, and changes nothing. Throws InputError.
JobPlan make_plan(Settings settings, const PlanInputs& inputs);
/// Throws InputError if the folder holds another's files, or a job that is still alive.
void write_plan(const JobPlan& plan);
void report_plan(const JobPlan& plan, bool json, Output& out);

}  // namespace muster::train
