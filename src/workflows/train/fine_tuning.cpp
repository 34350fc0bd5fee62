// The names of files and folders are those of Megatron's training/checkpointing.py.
#include "workflows/train/fine_tuning.hpp"

#include <algorithm>

#include "workflows/train/layout_rules.hpp"

namespace muster::train {
namespace {

constexpr const char* starting_key = "training.from_checkpoint";
constexpr const char* latest_file = "latest_checkpointed_iteration.txt";

/// The folder of the iteration that Megatron will load.
Path starting_iteration(const TrainingJob& job) {
  const Path folder(job.from_checkpoint);
  const std::string shown = printable(folder.str());
  const auto latest = (folder / latest_file).read();
  if (!latest && (folder.parent() / latest_file).exists()) {
    throw job.settings.mistake(starting_key, fmt("must be the folder that holds {}, which is {}", latest_file,
                                                 printable(folder.parent().str())));
  }
  if (!latest) {
    const char* advice = (folder / "config.json").exists()
                             ? "; convert a Hugging Face model with Megatron's tools/checkpoint/convert.py"
                             : "";
    throw job.settings.mistake(
        starting_key, fmt("is no Megatron checkpoint: {}{}", printable(latest.error().message()), advice));
  }
  const auto step = parse_integer(*latest);
  Path iteration = folder / (step ? fmt("iter_{:07}", *step) : "release");
  const bool has_weights = (iteration / "metadata.json").exists() || !iteration.children("mp_rank_").empty();
  if ((step > 0 || *latest == "release") && has_weights) return iteration;
  throw job.settings.mistake(starting_key, fmt("holds no weights for '{}', which {}/{} names",
                                               printable(*latest, 40), shown, latest_file));
}

/// Megatron prefers a job's own checkpoints, so in the folder of another job it would go on with that one.
void refuse_another_jobs_folder(const TrainingJob& job, const Path& folder) {
  if (!(folder / "checkpoints" / latest_file).exists()) return;
  const Path earlier = folder / "job.yaml";
  if (earlier.exists() &&
      Settings::parse(earlier.str(), earlier.text()).text(starting_key) == job.from_checkpoint)
    return;
  throw job.settings.mistake(
      starting_key,
      fmt("would be ignored, since {} holds the checkpoints of another job; choose another folder with -o",
          printable(folder.str())));
}

/// A rank's folder is mp_rank_TT, then _PPP if there is a pipeline, then _EEE if the experts are divided.
ParallelLayout saved_layout(const TrainingJob& job, const std::vector<Path>& ranks) {
  std::array<int64_t, 3> sizes{1, 1, 1};
  for (const Path& rank : ranks) {
    const std::string name = rank.name();
    const std::vector<std::string_view> indexes = split(after(name, "mp_rank_"), '_');
    for (size_t i = 0; i < std::min(indexes.size(), sizes.size()); ++i)
      sizes.at(i) = std::max(sizes.at(i), std::min<int64_t>(parse_integer(indexes[i]).value_or(0), 999) + 1);
  }
  if (const int64_t all = sizes[0] * sizes[1] * sizes[2]; std::cmp_less(ranks.size(), all))
    throw job.settings.mistake(starting_key,
                               fmt("has the folders of only {} of its {} ranks", ranks.size(), all));
  if (job.model.experts > 0 && sizes[1] > 1 && sizes[2] == 1) {
    if (job.layout.pipeline == 0 && job.layout.expert == 0) {
      throw job.settings.mistake(starting_key,
                                 fmt("does not say whether its layers or its experts are divided; add --set "
                                     "parallel.pipeline={0} or --set parallel.expert={0}",
                                     sizes[1]));
    }
    if (job.layout.pipeline == 1 || job.layout.expert > 1) std::swap(sizes[1], sizes[2]);
  }
  return {.tensor = sizes[0], .pipeline = sizes[1], .expert = sizes[2], .virtual_stages = 1};
}

}  // namespace

Strings fit_to_starting_checkpoint(TrainingJob& job, const Path& job_folder) {
  if (job.from_checkpoint.empty()) return {};
  if (job.framework != Framework::megatron)
    throw job.settings.mistake(starting_key, "works only with the recipes for Megatron");
  if (!job.shares_our_files()) {
    return {
        fmt("muster cannot look into {}; if its folders are named mp_rank_*, set parallel.tensor, "
            "parallel.pipeline and parallel.expert to the sizes that it was saved with",
            printable(job.from_checkpoint))};
  }
  refuse_another_jobs_folder(job, job_folder);
  const std::vector<Path> ranks = starting_iteration(job).children("mp_rank_");
  if (ranks.empty()) return {};
  const ParallelLayout saved = saved_layout(job, ranks);
  for (const auto& [name, size] : dimensions) {
    if (saved.*size == 0) continue;
    if (job.layout.*size > 0 && job.layout.*size != saved.*size) {
      throw job.settings.mistake(fmt("parallel.{}", name),
                                 fmt("must be {}, since {} is in Megatron's older format, which loads only "
                                     "as it was saved; Megatron's "
                                     "tools/checkpoint/convert.py can divide it differently",
                                     saved.*size, starting_key));
    }
    job.layout.*size = saved.*size;
  }
  return {"the checkpoint is in Megatron's older format, so the model is divided as it was saved"};
}

}  // namespace muster::train
