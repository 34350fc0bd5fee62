#include "workflows/data/tokenize.hpp"

#include <set>

#include "util/byte_size.hpp"
#include "util/clock.hpp"
#include "util/enum_names.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/cpus.hpp"
#include "workflows/data/hub/fetch.hpp"
#include "workflows/data/output/packer.hpp"
#include "workflows/data/pipeline.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

std::string describe(const Input& input, uint64_t earlier_lines, const Batch::BadLine& bad) {
  return fmt("{}:{}: {}\n", printable(input.path), earlier_lines + bad.number, bad.problem);
}

[[noreturn]] void refuse_bad_line(const std::string& description) {
  throw InputError(description + "Fix the file, or skip the bad documents with --skip-bad.");
}

void refuse_to_replace_inputs(const Inputs& inputs, const Dataset& dataset) {
  std::set<std::string> replaced;
  for (const Path& file : dataset.existing_files()) replaced.insert(file.resolved().str());
  for (const Input& input : inputs) {
    if (!replaced.empty() && replaced.contains(Path(input.path).resolved().str()))
      throw InputError(fmt("-o would overwrite the input {}; choose another name", printable(input.path)));
  }
}

/// Refuses the first bad line, or lists them all in a file.
class BadLines {
 public:
  BadLines(const Inputs& inputs, const Path& list, const Position& start, bool skip)
      : inputs_(inputs), list_(File::to_write(list.str())), skip_(skip) {
    list_.rewind_to(start.listed);
  }

  void take(const Batch& batch, Position& place) {
    const Input& input = inputs_[place.input];
    // A part that starts inside a file learns its line numbers only when it needs them.
    if (std::exchange(counted_input_, place.input) != place.input) earlier_ = lines_before(input);
    std::string text;
    for (const Batch::BadLine& bad : batch.bad_lines) {
      text += describe(input, earlier_ + place.lines, bad);
      if (!skip_) refuse_bad_line(text);
    }
    list_.write(place.listed, text);
    place.listed += text.size();
  }

  void sync() const { list_.sync(); }

 private:
  const Inputs& inputs_;
  File list_;
  bool skip_;
  uint64_t counted_input_ = UINT64_MAX;
  uint64_t earlier_ = 0;
};

/// Counts, and keeps nothing.
class NoSink final : public Sink {
 public:
  void write(const Counts& /*before*/, std::string_view /*ids*/,
             std::span<const uint32_t> /*lengths*/) override {}
  void sync() override {}
  Strings finish(const Counts& /*total*/) override { return {}; }
};

Ids joined(Ids first, const Ids& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Shows progress and takes checkpoints until the threads end, and then throws if they did not finish.
void watch(Pipeline& pipeline, const Inputs& inputs, Seconds interval,
           const std::function<void(const Position&)>& save) {
  ProgressBar bar("Tokenizing", total_bytes(inputs), pipeline.written().consumed);
  Instant due = steady_now() + interval;
  while (!pipeline.wait(std::min<Seconds>(100ms, interval))) {
    if (interrupted()) pipeline.stop();
    const Position position = pipeline.written();
    bar.show(position.consumed, exact_count(position.counts.tokens, "token"));
    if (steady_now() < due) continue;
    save(position);
    due = steady_now() + interval;
  }
  if (pipeline.written().input == inputs.size()) return;
  try {
    save(pipeline.written());
  } catch (const std::system_error& error) {
    notice(fmt("the last checkpoint was not saved: {}", error.what()));
  }
  pipeline.check();
  throw std::runtime_error("interrupted; run the same command again to resume");
}

}  // namespace

TokenizeJob::TokenizeJob(TokenizeOptions options) : options_(std::move(options)) {
  Compression::parse(options_.mds.compression);
  tokenizer_ = load_tokenizer(locate_tokenizer(options_.tokenizer));
  options_.output.layout == DatasetFormat::megatron ? frame_for_megatron() : frame_for_mds();
}

void TokenizeJob::frame_for_megatron() {
  options_.selection.lists = true;
  framing_ = {tokenizer_.prefix, tokenizer_.suffix, {}};
  if (!options_.append_eod) return;
  const std::string text = options_.eod_text.empty() ? tokenizer_.end_token : options_.eod_text;
  if (text.empty())
    throw InputError("the tokenizer's files name no eos_token; give the end of a document with --eod-text");
  framing_.after_document = encode_text(tokenizer_, text);
  if (framing_.after_document.size() != 1)
    throw InputError(
        fmt("--eod-text must be one token, and '{}' is {}", printable(text), framing_.after_document.size()));
}

void TokenizeJob::frame_for_mds() {
  framing_ = {joined(encode_text(tokenizer_, options_.bos_text), tokenizer_.prefix),
              joined(tokenizer_.suffix, encode_text(tokenizer_, options_.eos_text)),
              {}};
  if (framing_.before_text.empty() && framing_.after_text.empty()) {
    throw InputError(fmt("nothing would separate the documents of a sample; add --eos-text '{}'",
                         tokenizer_.end_token.empty() ? "TOKEN" : printable(tokenizer_.end_token)));
  }
  for (const std::string& text : {options_.bos_text, options_.eos_text}) {
    if (const size_t count = encode_text(tokenizer_, text).size(); count > 1)
      notice(fmt("'{}' is {} tokens to this tokenizer, not one", text, count));
  }
}

std::string TokenizeJob::recipe(const Inputs& inputs) const {
  uint64_t digest = tokenizer_.digest;
  const auto add = [&](std::string_view text) {
    digest = digest_of(fmt("{}:{}", text.size(), text), digest);
  };
  add(fmt("{} {} {} {}", name_of(options_.output.layout), options_.mds.sample_tokens,
          options_.mds.shard_bytes, options_.mds.compression));
  for (const Ids* ids : {&framing_.before_text, &framing_.after_text, &framing_.after_document})
    add(bytes_of(ids->data(), ids->size()));
  add(options_.selection.key);
  for (const DropRule& rule : options_.selection.drops) add(rule.field + "=" + rule.value);
  for (const Input& input : inputs)
    add(fmt("{} {} {} {} {}", input.size, input.modified, input.begin, input.end, input.path));
  return fmt("{:016x}", digest);
}

void TokenizeJob::refuse_if_skipped(const Counts& counts, const Path& list) const {
  if (counts.bad_lines == 0 || options_.skip_bad) return;
  throw InputError(fmt("an earlier run skipped {}, listed in {}; fix them, or add --skip-bad",
                       exact_count(counts.bad_lines, "bad line"), list.str()));
}

std::optional<TokenizedPart> TokenizeJob::finished(const Inputs& inputs, const Dataset& dataset) const {
  const auto record = dataset.finished(recipe(inputs));
  if (!record) return std::nullopt;
  refuse_if_skipped(record->position.counts, dataset.file(Dataset::skipped_name));
  return TokenizedPart{dataset, record->position.counts, true};
}

Counts TokenizeJob::count_until(const Inputs& inputs, const Framing& framing, uint64_t enough) const {
  NoSink sink;
  const auto on_bad_lines = [&](const Batch& batch, Position& place) {
    if (options_.skip_bad || batch.bad_lines.empty()) return;
    const Input& input = inputs[place.input];
    refuse_bad_line(describe(input, lines_before(input) + place.lines, batch.bad_lines.front()));
  };
  Pipeline pipeline(inputs, {}, 1,
                    {[&] { return BatchMaker(tokenizer_, options_.selection, framing, chunk_bytes); },
                     on_bad_lines, sink, options_.selection});
  while (!pipeline.wait(2ms) && pipeline.written().counts.tokens < enough) {
    if (interrupted()) throw std::runtime_error("interrupted");
  }
  if (pipeline.written().counts.tokens < enough) pipeline.check();
  return pipeline.written().counts;
}

void TokenizeJob::refuse_empty_result(const std::vector<Inputs>& parts) const {
  const std::string untouched = fmt("{} is left as it was", printable(options_.output.path));
  Counts all;
  for (const Inputs& inputs : parts) {
    // Without the framing, since separators alone are no data.
    if (all.tokens == 0) all += count_until(inputs, {}, 1);
  }
  if (all.tokens == 0) {
    throw InputError(
        fmt("the input yields no tokens ({}, {} dropped, {}); check the files, --json-key and --drop; {}",
            exact_count(all.documents, "empty document"), all.dropped, exact_count(all.bad_lines, "bad line"),
            untouched));
  }
  const uint64_t sample = options_.mds.sample_tokens;
  const auto fills_a_sample = [&](const Inputs& inputs) {
    return count_until(inputs, framing_, sample).tokens >= sample;
  };
  if (options_.output.layout == DatasetFormat::mds && std::ranges::none_of(parts, fills_a_sample))
    throw InputError(fmt("the input yields no sample: its tokens are fewer than --concat-tokens {}; {}",
                         sample, untouched));
}

TokenizedPart TokenizeJob::run(const Inputs& inputs, const Dataset& dataset) const {
  if (const auto made = finished(inputs, dataset); made && !options_.overwrite) return *made;
  refuse_to_replace_inputs(inputs, dataset);
  OutputWorkspace workspace(dataset, {recipe(inputs), tokenizer_.path, tokenizer_.size()},
                            options_.overwrite);
  refuse_if_skipped(workspace.record().position.counts, workspace.folder() / Dataset::skipped_name);
  if (workspace.record().files.empty()) fill(inputs, workspace);
  workspace.publish();
  const Counts& counts = workspace.record().position.counts;
  if (!options_.selection.drops.empty() && counts.dropped == 0)
    notice(fmt("--drop matched no document of {}", dataset.path));
  if (dataset.layout == DatasetFormat::mds && counts.tokens < options_.mds.sample_tokens)
    notice(fmt("{} has no sample: its tokens are fewer than --concat-tokens", dataset.path));
  return {dataset, counts};
}

void TokenizeJob::fill(const Inputs& inputs, OutputWorkspace& workspace) const {
  const Position start = workspace.record().position;
  const uint64_t bytes = total_bytes(inputs);
  if (start.consumed > 0)
    notice(fmt("resuming after {} of {}",
               byte_size_text(static_cast<double>(start.consumed), ByteUnits::decimal),
               byte_size_text(static_cast<double>(bytes), ByteUnits::decimal)));
  const auto sink = options_.output.layout == DatasetFormat::megatron
                        ? megatron_sink(workspace.folder(), tokenizer_.id_width(), start.counts)
                        : mds_sink(workspace.folder(), tokenizer_.id_width(), start.counts, options_.mds);
  BadLines bad_lines(inputs, workspace.folder() / Dataset::skipped_name, start, options_.skip_bad);

  constexpr uint64_t usual_packing = 4;
  const uint64_t unpacked = std::ranges::all_of(inputs, &Input::is_plain) ? bytes : bytes * usual_packing;
  const size_t threads = options_.threads != 0
                             ? options_.threads
                             : std::min(usable_cpus(), (unpacked / chunk_bytes) + inputs.size());
  Pipeline pipeline(inputs, start, threads,
                    {[&] { return BatchMaker(tokenizer_, options_.selection, framing_, unpacked / threads); },
                     [&](const Batch& batch, Position& place) { bad_lines.take(batch, place); }, *sink,
                     options_.selection});
  watch(pipeline, inputs, options_.checkpoint_interval, [&](const Position& position) {
    sink->sync();
    bad_lines.sync();
    workspace.save(position);
  });

  const Position end = pipeline.written();
  Strings names = sink->finish(end.counts);
  bad_lines.sync();
  if (end.counts.bad_lines > 0) names.insert(names.begin(), Dataset::skipped_name);
  workspace.seal(end, names);
}

}  // namespace muster::data
