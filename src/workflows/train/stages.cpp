#include "workflows/train/stages.hpp"

#include <algorithm>
#include <csignal>

#include "util/folders.hpp"
#include "util/interrupt.hpp"
#include "util/lines.hpp"
#include "util/machine.hpp"
#include "util/process.hpp"
#include "workflows/train/frameworks.hpp"

namespace muster::train {
namespace {

/// Beside the result, so that jobs that share their data share this too.
Path receipt_of(const PreparationStage& stage, const Path& folder) {
  const Path result = within(folder, stage.result);
  return result.parent() / fmt(".{}.finished", result.name());
}

std::string receipt_text(const PreparationStage& stage) {
  std::string text;
  for (const Strings& command : stage.commands) text += shell_words(command) + "\n";
  return text;
}

bool is_finished(const PreparationStage& stage, const Path& folder) {
  return within(folder, stage.result).exists() &&
         read_file(receipt_of(stage, folder).str()).value_or("") == receipt_text(stage);
}

/// With no `inputs`, the text is fetched from that split of data.source.
void add_split(const TrainingJob& job, const std::string& split, Strings inputs,
               const std::string& source_split, std::vector<PreparationStage>& stages) {
  const std::string suffix = split == "train" ? "" : "-" + split;
  if (inputs.empty()) {
    const std::string raw = (data_folder(job) / ("raw" + suffix)).str();
    Strings fetch{"muster", "data", "fetch", job.data.source, "-o", raw};
    for (const auto& [option, value] :
         {std::pair("--split=", source_split), {"--repo=", job.data.mirror}, {"--limit=", job.data.limit}}) {
      if (!value.empty()) fetch.push_back(option + value);
    }
    stages.push_back({"fetch" + suffix, {fetch + job.data.fetch_options}, raw, true});
    inputs = {raw};
  }
  const bool megatron = job.framework != Framework::foundry;
  const std::string out = megatron ? tokens_path(job) : tokens_path(job) + "/" + split;
  const Strings format = megatron
                             ? Strings{"--to", "megatron", "--append-eod"}
                             : Strings{"--to", "mds", "--concat-tokens", std::to_string(job.model.sequence)};
  stages.push_back(
      {"tokenize" + suffix,
       {Strings{"muster", "data", "tokenize"} + inputs + Strings{"--tokenizer", tokenizer_path(job)} +
        format + Strings{"-o", out} + job.data.tokenize_options},
       megatron ? out + ".idx" : out});
}

void add_data(const TrainingJob& job, std::vector<PreparationStage>& stages) {
  const Strings& input = job.data.input;
  const bool tokenizes = job.data.path.empty() && !(input.empty() && job.data.source.empty());
  const bool needs_tokenizer =
      tokenizes || (job.framework == Framework::foundry && !job.settings.has("foundry.tokenizer.name"));
  if (const std::string& name = job.data.tokenizer; needs_tokenizer && !name.starts_with('/')) {
    stages.push_back({"tokenizer",
                      {{"muster", "data", "fetch", "--tokenizer", name, "-o", tokenizer_path(job)}},
                      tokenizer_path(job)});
  }
  if (!tokenizes) return;
  add_split(job, "train", input, job.data.split, stages);
  if (job.framework == Framework::foundry && has_validation_data(job))
    add_split(job, "val", job.data.validation, job.data.validation_split, stages);
}

/// Enroot sets a registry apart with "#".
std::string enroot_name(const std::string& image) {
  const std::string_view first = before(image, "/");
  const bool has_registry =
      first != image && !contains(image, "#") && !contains(image, "://") && contains(first, ".");
  return has_registry ? fmt("{}#{}", first, after(image, "/")) : image;
}

}  // namespace

std::string image_path(const TrainingJob& job) {
  std::string name = job.image.name;
  if (name.starts_with('/')) return name;
  std::ranges::replace_if(
      name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.' && c != '-'; }, '+');
  return (Path(job.image.folder.empty() ? "images" : job.image.folder) / (name + ".sqsh")).str();
}

std::vector<PreparationStage> stages_of(const TrainingJob& job) {
  std::vector<PreparationStage> stages;
  add_data(job, stages);
  for (const auto& [link, target] : foundry_links(job))
    stages.push_back({link, {{"ln", "-sfn", target, link}}, link});
  if (job.code.folder.empty() && !job.code.repository.empty()) {
    const Strings git{"git", "-C", code_path(job)};
    stages.push_back(
        {"code",
         {{"git", "init", "--quiet", code_path(job)},
          git + Strings{"fetch", "--quiet", "--depth=1", "--", job.code.repository, job.code.revision},
          git + Strings{"checkout", "--quiet", "FETCH_HEAD"}},
         code_path(job)});
  }
  if (job.uses_pyxis() && !job.image.name.starts_with('/')) {
    const Path file(image_path(job));
    stages.push_back({"image",
                      {Strings{"muster", "image", "stage", enroot_name(job.image.name), "--to",
                               file.parent().str(), "--name", file.name(), "--yes"} +
                       job.image.options},
                      image_path(job)});
  }
  return stages;
}

std::vector<PreparationStage> unfinished_stages(const TrainingJob& job, const Path& folder) {
  const std::vector<PreparationStage> all = stages_of(job);
  std::vector<PreparationStage> left;
  for (size_t i = 0; i < all.size(); ++i) {
    const bool same = read_file(receipt_of(all[i], folder).str()).value_or("") == receipt_text(all[i]);
    const bool used_up = all[i].feeds_next && same && is_finished(all[i + 1], folder);
    const bool fed_anew =
        i > 0 && all[i - 1].feeds_next && !left.empty() && left.back().name == all[i - 1].name;
    if (fed_anew || (!used_up && !is_finished(all[i], folder))) left.push_back(all[i]);
  }
  return left;
}

std::vector<Strings> fetches_of(const TrainingJob& job, const Path& folder) {
  const Strings start{"muster", "data", "fetch"};
  std::vector<Strings> fetches;
  for (const PreparationStage& stage :
       job.shares_our_files() ? unfinished_stages(job, folder) : stages_of(job)) {
    for (const Strings& command : stage.commands) {
      if (std::ranges::mismatch(start, command).in1 == start.end()) fetches.push_back(command);
    }
  }
  return fetches;
}

void record_finished(const PreparationStage& stage, const Path& folder) {
  if (!within(folder, stage.result).exists())
    throw std::runtime_error(fmt("the stage {} left no {}", stage.name, printable(stage.result)));
  write_file(receipt_of(stage, folder), receipt_text(stage));
}

void run_stage(const PreparationStage& stage, const Path& folder, Journal& journal) {
  for (Strings command : stage.commands) {
    journal.event("stage", fmt("{}: {}", stage.name, shell_words(command)));
    if (command[0] == "muster") command[0] = own_program();
    command.insert(command.begin(), {"sh", "-c", R"(cd "$0" && exec "$@" 2>&1)", folder.str()});
    std::string last;
    const TextSink record = [&](std::string_view line) {
      last = line;
      journal.output(std::nullopt, line);
    };
    const auto done = run_program_by_lines(
        command, {.timeout = Seconds::max(), .should_stop = interrupted, .grace = 10s}, record);
    if (!done) throw std::runtime_error(done.error().message());
    if (!done->ok()) throw std::runtime_error(fmt("the stage {} failed: {}", stage.name, last));
  }
  record_finished(stage, folder);
}

}  // namespace muster::train
