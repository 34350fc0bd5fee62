#include "workflows/data/parts.hpp"

#include "util/format.hpp"
#include "workflows/data/output/mds_index.hpp"
#include "workflows/data/progress_bar.hpp"
#include "workflows/data/stale_parts.hpp"

namespace muster::data {
namespace {

constexpr uint64_t usual_part_bytes = 8'000'000'000;
/// Slurm's default MaxArraySize allows no more.
constexpr uint64_t most_usual_parts = 1000;

}  // namespace

Parts::Parts(const TokenizeJob& job, const Inputs& inputs, size_t count)
    : job_(job),
      whole_{job.options().output.layout, absolute(job.options().output.path)},
      requested_(count != 0 ? count
                            : std::min((total_bytes(inputs) / usual_part_bytes) + 1, most_usual_parts)),
      inputs_(divide(inputs, requested_)) {
  if (whole_.layout == DatasetFormat::megatron && words(whole_.path + ".").size() > 1)
    throw InputError(
        fmt("Megatron splits a blend file at white space, so it cannot list '{}'; choose a path without any",
            whole_.path));
  job.refuse_empty_result(inputs_);
}

bool Parts::reads_parquet() const {
  return std::ranges::any_of(inputs_, [](const Inputs& part) {
    return std::ranges::count(part, Input::Kind::parquet, &Input::kind) > 0;
  });
}

std::vector<size_t> Parts::unfinished() const {
  std::vector<size_t> parts;
  for (size_t part = 0; part < size(); ++part) {
    if (!job_.options().overwrite && job_.finished(inputs_[part], dataset(part))) continue;
    parts.push_back(part);
    if (!job_.options().overwrite && !dataset(part).work_folder().exists())
      dataset(part).refuse_to_overwrite();
  }
  if (!parts.empty() && summary().exists() && !job_.options().overwrite &&
      !job_.finished(inputs_[0], dataset(0)) && !job_.finished(inputs_.back(), dataset(size() - 1))) {
    throw InputError(fmt("{} exists; choose another -o, or replace it with --overwrite", summary().str()));
  }
  return parts;
}

void Parts::forget() const {
  remove_tree(summary());
  for (size_t part = 0; part < size(); ++part) remove_tree(dataset(part).record());
}

TokenizedPart Parts::run(size_t part) const {
  // Under a scheduler --overwrite has been served by forget(), and a part that is retried must not start
  // again.
  const auto made = job_.options().overwrite ? job_.finished(inputs_[part], dataset(part)) : std::nullopt;
  return made ? *made : job_.run(inputs_[part], dataset(part));
}

std::vector<TokenizedPart> Parts::run_one(size_t part) const {
  if (part >= size()) {
    notice(fmt("part {} has no input, since the files are enough for only {}", part,
               exact_count(size(), "part")));
    return {};
  }
  const TokenizedPart made = run(part);
  conclude();
  return {made};
}

std::vector<TokenizedPart> Parts::run_all() const {
  unfinished();
  if (job_.options().overwrite) forget();
  std::vector<TokenizedPart> made;
  for (size_t part = 0; part < size(); ++part) made.push_back(run(part));
  conclude();
  return made;
}

std::optional<std::vector<TokenizedPart>> Parts::conclude() const {
  std::vector<TokenizedPart> made;
  for (size_t part = 0; part < size(); ++part) {
    const auto finished = job_.finished(inputs_[part], dataset(part));
    if (!finished) return std::nullopt;
    made.push_back(*finished);
  }
  const std::string text = summary_text(made);
  const auto earlier = read_file(summary().str(), size_t{1} << 30);
  const bool written = earlier && *earlier == text;
  if (earlier && !written && !job_.options().overwrite)
    throw InputError(fmt("{} exists with other content; move it away and run this again", summary().str()));
  if (!written) replace_file(summary(), text);
  clear_stale_parts(whole_, size(), job_.options().overwrite);
  return made;
}

std::string Parts::summary_text(const std::vector<TokenizedPart>& made) const {
  std::string blend;
  std::vector<Shard> shards;
  for (const TokenizedPart& part : made) {
    if (whole_.layout == DatasetFormat::megatron) {
      if (part.counts.tokens > 0) blend += fmt("{} {}\n", part.counts.tokens, part.dataset.path);
      continue;
    }
    const std::string folder = std::string(base_name(part.dataset.path)) + "/";
    for (Shard& shard : read_index(part.dataset.index())) {
      shard.name.insert(0, folder);
      if (!shard.packed_name.empty()) shard.packed_name.insert(0, folder);
      shards.push_back(std::move(shard));
    }
  }
  return whole_.layout == DatasetFormat::megatron ? blend : index_text(shards);
}

}  // namespace muster::data
