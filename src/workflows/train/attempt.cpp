#include "workflows/train/attempt.hpp"

#include <algorithm>
#include <map>

#include "health/rules/job/training.hpp"
#include "util/clock.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"
#include "util/process.hpp"
#include "workflows/train/dump_folders.hpp"
#include "workflows/train/estimate.hpp"
#include "workflows/train/retention.hpp"
#include "workflows/train/stall_watch.hpp"

namespace muster::train {
namespace {

/// What `muster train status` needs beyond the framework's own lines.
std::string facts_of(const TrainingJob& job) {
  return fmt(
      "for status: steps={} gpus={} sequence={} tokens_per_step={} flops_per_token={:.0f} peak_tflops={} "
      "stall={}",
      job.steps, job.nodes * job.hardware.gpus_per_node, job.model.sequence,
      job.layout.global_batch * job.model.sequence, flops_per_token_of(job.model), job.hardware.peak_tflops,
      job.recovery.stall.count());
}

Strings environment_of(const TrainingJob& job, const Resume& resume, const Path& folder,
                       const Path& dump_folder) {
  Strings settings{fmt("WORLD_SIZE={}", job.ranks()),   fmt("LOCAL_WORLD_SIZE={}", job.ranks_per_node()),
                   fmt("PET_NNODES={}", job.nodes),     fmt("PET_NPROC_PER_NODE={}", job.ranks_per_node()),
                   "MUSTER_RESUME_NAME=" + resume.name, "MUSTER_ATTEMPT=" + dump_folder.name()};
  // An agent knows the folder by its own node's path.
  if (job.platform == Platform::slurm) settings.push_back("MUSTER_FOLDER=" + folder.str());
  return settings;
}

/// The first error, with the scheduler's name of its node.
TrainingError placed_error(TrainingError error, const TrainingJob& job, const Strings& nodes,
                           const std::map<int, std::string>& last_lines) {
  // PyTorch labels its lines with their rank even where one process of ours starts several.
  const auto node = static_cast<size_t>(error.rank.value_or(0) / job.ranks_per_node());
  if (error.rank && !job.one_process_per_node && node < nodes.size()) error.host = nodes[node];
  const bool only_an_exit = error.message.starts_with("ended with ") || error.message.starts_with("srun: ");
  if (const auto last = last_lines.find(error.rank.value_or(-1)); only_an_exit && last != last_lines.end())
    error.message += "; its last line was: " + printable(last->second, 300);
  return error;
}

/// A job that hung and then died of a timeout showed more while it was alive than its files do.
bool says_more(const Diagnosis& live, const Diagnosis& from_files) {
  if (live.health != JobHealth::hung || live.culprits.empty()) return false;
  return std::ranges::all_of(from_files.culprits, [&](const Culprit& culprit) {
    return culprit.blame == Blame::unknown &&
           std::ranges::count(live.culprits, culprit.rank, &Culprit::rank) > 0;
  });
}

}  // namespace

AttemptResult run_attempt(const TrainingJob& job, Allocation& allocation, const Strings& nodes,
                          const Path& folder, Journal& journal) {
  const Path checkpoints = folder / "checkpoints";
  const Resume resume = find_resume(checkpoints, job.checkpoints);
  if (const std::string aside = prepare_resume(checkpoints, job.checkpoints, resume); !aside.empty())
    journal.event("note", fmt("not resuming from {}, now in {}", join_some(resume.later, 5), aside));

  CheckpointPruner pruner(job, folder, journal);
  const Path dump_folder = next_dump_folder(folder);
  StallWatch watch(job, allocation, folder, dump_folder, journal);
  watch.read(journal.event("start", fmt("training on {}, from {}", fold_names(nodes),
                                        resume.step > 0 ? "checkpoint " + resume.name : "the beginning")));
  watch.read(journal.event("facts", facts_of(job)));
  std::map<int, std::string> last_lines;
  const auto print = [&](std::optional<int> rank, std::string_view text) {
    const std::string line = journal.output(rank, text);
    watch.read(line);
    if (rank && !text.starts_with("muster-rank: ended")) last_lines[*rank] = after(line, ": ");
  };
  const auto should_stop = [&] {
    pruner.poll();
    return interrupted() || watch.should_stop();
  };
  AttemptResult outcome{.ending = allocation.train(
                            {nodes, environment_of(job, resume, folder, dump_folder), print, should_stop}),
                        .dump_folder = dump_folder};
  pruner.finish();

  // Megatron exits with code 0 from several errors, and on a signal or a time limit of its own.
  const int64_t saved = find_resume(checkpoints, job.checkpoints).step;
  const int64_t reached = std::max(saved, watch.log().steps.empty() ? 0 : watch.log().steps.back().step);
  const bool short_of_the_end =
      job.framework != Framework::command && reached < job.steps && !watch.log().done;
  if (outcome.ending.clean && !short_of_the_end) return outcome;

  outcome.failed = true;
  outcome.was_stopped = !watch.stall().empty();
  outcome.diagnosis = watch.diagnosis();
  if (outcome.was_stopped) outcome.symptoms.push_back(watch.stall());
  if (outcome.ending.clean)
    outcome.symptoms.push_back(fmt("the program ended at step {} of {}", reached, job.steps));
  if (auto error = watch.error())
    outcome.first_error = placed_error(std::move(*error), job, outcome.ending.nodes, last_lines);
  return outcome;
}

void complete_diagnosis(AttemptResult& outcome, const TrainingJob& job, const Path& folder,
                        Journal& journal) {
  if (!outcome.was_stopped || !outcome.diagnosis) {
    Expected<AttemptDiagnosis> from_files = diagnose_files(files_of_attempt(folder, outcome.dump_folder));
    if (!from_files) {
      journal.event("diagnosis", "none could be made from the log and the dumps: " + from_files.error());
    } else if (!outcome.diagnosis || !says_more(outcome.diagnosis->found, from_files->found)) {
      outcome.diagnosis = std::move(*from_files);
    }
  }
  if (!outcome.diagnosis) return;
  Diagnosis& found = outcome.diagnosis->found;
  place_culprits(found, job, outcome.ending.nodes);
  record_diagnosis(*outcome.diagnosis, folder, journal);
  if (found.culprits.empty()) return;
  // The rank that reports an error is often only a victim.
  if (outcome.first_error &&
      std::ranges::count(found.culprits, outcome.first_error->rank, &Culprit::rank) == 0)
    outcome.first_error.reset();
  if (outcome.first_error) return;
  const size_t others = found.culprits.size() - 1;
  outcome.symptoms.push_back(describe_culprit(found.culprits[0]) +
                             (others == 0 ? "" : fmt(" (and {})", count_of(others, "other culprit"))));
}

std::string AttemptResult::failure() const {
  Strings parts = symptoms;
  if (first_error) parts.push_back("the first error was from " + health::describe(*first_error));
  return parts.empty() ? "its processes were lost" : join(parts, "; ");
}

}  // namespace muster::train
