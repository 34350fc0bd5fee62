#include "workflows/train/health.hpp"

#include <algorithm>

#include "health/parsers/readers.hpp"
#include "util/host_list.hpp"
#include "util/machine.hpp"
#include "util/process.hpp"
#include "util/retry.hpp"
#include "workflows/train/check_file.hpp"

namespace muster::train {
namespace {

Fitness fitness_of(const Finding& finding) {
  if (finding.status < Status::unknown) return Fitness::fit;
  const std::string_view check = finding.check.view();
  const std::string_view cause = finding.cause.view();
  // A job can fill a disk, or leave processes on a GPU, all by itself.
  const bool broken = finding.status == Status::fail
                          ? finding.action >= Action::drain && cause != "full" && cause != "inodes"
                          : (check == check_id::host_reach || group_of(check) == "gpu") &&
                                (cause == "timeout" || cause == "failed");
  return broken ? Fitness::broken : Fitness::doubtful;
}

Health health_of(const Node& node) {
  Health health{node.name};
  Status worst = Status::pass;
  for (const Finding& finding : node.findings) {
    const Fitness fitness = fitness_of(finding);
    if (fitness == Fitness::fit || std::pair(fitness, finding.status) <= std::pair(health.fitness, worst))
      continue;
    worst = finding.status;
    health.fitness = fitness;
    health.reason = fmt("{}{}{}: {}", finding.check.view(), finding.component.empty() ? "" : " ",
                        finding.component, finding.message);
  }
  return health;
}

Strings check_options(const TrainingJob& job, const Path& plan) {
  Strings options;
  if (const std::string& profile = job.profile; !profile.empty())
    options.push_back("--profile=" + (contains(profile, "/") ? (plan / "profile.yaml").str() : profile));
  for (const std::string& option : job.recovery.check_options)
    options.push_back(option == check_file_option ? "--config=" + (plan / check_file_name).str() : option);
  return options;
}

std::vector<Node> run_check(const Strings& command) {
  // The check keeps its own deadlines; this one is for a deep check that has lost them.
  const auto done = run_program(command, 1h);
  if (!done || !done->output.starts_with('{'))
    throw std::runtime_error("the nodes could not be checked: " + failure_of(done));
  return health::read_saved_run(done->output).nodes;
}

bool has_a_busy_gpu(const Node& node) {
  return std::ranges::any_of(node.findings, [](const Finding& finding) {
    return finding.status == Status::unknown && finding.cause.view() == "busy" &&
           group_of(finding.check.view()) == "gpu";
  });
}

}  // namespace

Strings passive_check_options(const TrainingJob& job, const Path& plan) {
  const Strings shared{"--profile", "--config", "--root", "--timeout"};
  Strings kept;
  for (const std::string& option : check_options(job, plan)) {
    const bool is_value = !kept.empty() && contains(shared, kept.back());
    if (is_value || contains(shared, before(option, "="))) kept.push_back(option);
  }
  return kept;
}

std::vector<Health> check_health(const TrainingJob& job, const Path& plan, const Strings& slurm_nodes) {
  Strings command{own_program(), "check", "--format=json"};
  if (!slurm_nodes.empty()) command.insert(command.end(), {"--slurm", "--hosts=" + fold_names(slurm_nodes)});
  // The scheduler has given these GPUs to this very pod or job.
  if (!job.shares_our_files()) command.emplace_back("--force");

  // The ranks of a failed attempt, and their data loaders, hold the GPUs for a moment after they have ended.
  constexpr Seconds time_to_release_gpus = 20s;
  std::vector<Node> nodes;
  const auto gpus_are_free = [&] {
    nodes = run_check(command + check_options(job, plan));
    return std::ranges::none_of(nodes, has_a_busy_gpu);
  };
  wait_until(gpus_are_free, time_to_release_gpus, {1s, 1s});
  std::vector<Health> all;
  for (const Node& node : nodes) all.push_back(health_of(node));
  return all;
}

}  // namespace muster::train
