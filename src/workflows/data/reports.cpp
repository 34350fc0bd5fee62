#include "workflows/data/reports.hpp"

#include "util/byte_size.hpp"
#include "util/clock.hpp"
#include "util/enum_names.hpp"
#include "util/format.hpp"
#include "util/json_writer.hpp"

namespace muster::data {
namespace {

void write_json(Output& out, const std::function<void(JsonWriter&)>& fields) {
  JsonWriter json(out);
  json.object([&] { fields(json); });
  out << "\n";
}

void write_dataset(JsonWriter& json, const Dataset& dataset) {
  json.field("path", dataset.path);
  json.field("format", name_of(dataset.layout));
}

void write_counts(JsonWriter& json, const Counts& counts) {
  json.field("documents", counts.documents);
  json.field("tokens", counts.tokens);
  json.field("dropped", counts.dropped);
  json.field("bad_lines", counts.bad_lines);
  json.field("bytes", counts.bytes);
}

std::string place_of(const Dataset& dataset) {
  return printable(dataset.layout == DatasetFormat::megatron ? dataset.path + ".bin and .idx" : dataset.path);
}

/// The first of a dataset's bad lines.
Strings bad_lines_of(const TokenizedPart& made, uint64_t most) {
  Strings lines;
  if (made.counts.bad_lines == 0) return lines;
  const std::string text = File::to_read(made.dataset.file(Dataset::skipped_name).str()).read(0, 1U << 16);
  for (std::string_view rest = text; contains(rest, "\n") && lines.size() < most; rest = after(rest, "\n"))
    lines.emplace_back(before(rest, "\n"));
  return lines;
}

std::string counts_text(const DatasetVerdict& verdict) {
  if (verdict.dataset.layout == DatasetFormat::mds) {
    return fmt("{}, {}, {}", exact_count(verdict.shards, "shard"), exact_count(verdict.sequences, "sample"),
               exact_count(verdict.tokens, "token"));
  }
  return fmt("{}, {}, {}", exact_count(verdict.documents, "document"),
             exact_count(verdict.sequences, "sequence"), exact_count(verdict.tokens, "token"));
}

std::string sample_text(const DatasetVerdict::DecodedSample& sample) {
  std::string text;
  for (const char c : sample.text) text += c == '\n' ? "\\n" : std::string(1, c);
  for (const uint32_t id : sample.text.empty() ? sample.ids : Ids()) text += fmt("{} ", id);
  return printable(text, 160);
}

void write_verdict(JsonWriter& writer, const DatasetVerdict& verdict) {
  write_dataset(writer, verdict.dataset);
  writer.field("status", verdict.problem.empty() ? "pass" : "fail");
  if (!verdict.problem.empty()) return writer.field("problem", verdict.problem);
  const bool mds = verdict.dataset.layout == DatasetFormat::mds;
  writer.field(mds ? "shards" : "documents", mds ? verdict.shards : verdict.documents);
  writer.field(mds ? "samples" : "sequences", verdict.sequences);
  writer.field("tokens", verdict.tokens);
  writer.field("largest_id", verdict.largest_id);
  writer.field("token_range", verdict.vocabulary > 0 ? "pass" : "skip");
  if (verdict.vocabulary > 0) writer.field("vocabulary", verdict.vocabulary);
  writer.objects("decoded", verdict.samples, [&](const DatasetVerdict::DecodedSample& sample) {
    writer.field("number", sample.number);
    writer.field("ids", sample.ids);
    writer.optional_field("text", sample.text);
  });
}

}  // namespace

void write_fetched(const Fetched& fetched, bool json, Output& out) {
  uint64_t bytes = 0;
  for (const RemoteFile& file : fetched.files) bytes += file.size;
  if (json) {
    return write_json(out, [&](JsonWriter& writer) {
      writer.field("repository", fetched.repository.id);
      writer.field("commit", fetched.repository.revision);
      writer.optional_field("folder", fetched.folder);
      writer.field("bytes", bytes);
      writer.field("already", fetched.already);
      writer.objects("files", fetched.files, [&](const RemoteFile& file) {
        writer.field("path", file.path);
        writer.field("bytes", file.size);
      });
    });
  }
  for (const RemoteFile& file : fetched.list_only ? fetched.files : std::vector<RemoteFile>())
    out << fmt("{:>10}  {}\n", byte_size_text(static_cast<double>(file.size), ByteUnits::decimal),
               printable(file.path));
  out << fmt("{} ({}) of {} at {:.8}", exact_count(fetched.files.size(), "file"),
             byte_size_text(static_cast<double>(bytes), ByteUnits::decimal), fetched.repository.id,
             fetched.repository.revision);
  if (!fetched.list_only) out << " in " << printable(fetched.folder);
  out << (fetched.already > 0 ? fmt("; {} there already\n", fetched.already) : "\n");
}

void write_made(const TokenizeOutcome& outcome, bool json, Output& out) {
  const std::vector<TokenizedPart>& made = outcome.made;
  const std::string& summary = outcome.summary;
  Counts total;
  for (const TokenizedPart& each : made) total += each.counts;
  if (json) {
    return write_json(out, [&](JsonWriter& writer) {
      write_counts(writer, total);
      writer.field("seconds", outcome.seconds);
      writer.optional_field("summary", summary);
      writer.optional_field("passed_over", outcome.passed_over);
      writer.objects("datasets", made, [&](const TokenizedPart& each) {
        write_dataset(writer, each.dataset);
        write_counts(writer, each.counts);
        writer.field("already", each.already);
        writer.optional_field("first_bad_lines", bad_lines_of(each, 100));
      });
    });
  }
  const Dataset& first = made.front().dataset;
  const bool already = std::ranges::all_of(made, &TokenizedPart::already);
  out << fmt(
      "{} of {} in {} · {}\n", exact_count(total.tokens, "token"), exact_count(total.documents, "document"),
      summary.empty() ? place_of(first) : fmt("{}, named in {}", exact_count(made.size(), "part"), summary),
      already ? "already done"
              : fmt("{} in {}", byte_size_text(static_cast<double>(total.bytes), ByteUnits::decimal),
                    duration_text(Seconds(outcome.seconds))));
  if (total.dropped > 0) out << fmt("Dropped {}.\n", exact_count(total.dropped, "document"));
  for (const TokenizedPart& each : made) {
    if (each.counts.bad_lines == 0) continue;
    out << fmt("Skipped {}, listed in {}:\n  {}\n", exact_count(each.counts.bad_lines, "bad line"),
               each.dataset.file(Dataset::skipped_name).str(), join(bad_lines_of(each, 10), "\n  "));
  }
  if (total.tokens == 0) out << "The dataset is empty.\n";
  out << "Next: " << shell_words({"muster", "data", "verify", summary.empty() ? first.path : summary})
      << "\n";
}

void write_merged(const Dataset& dataset, bool json, Output& out) {
  if (json) return write_json(out, [&](JsonWriter& writer) { write_dataset(writer, dataset); });
  out << fmt("Merged into {}\nNext: {}\n", place_of(dataset),
             shell_words({"muster", "data", "verify", dataset.path}));
}

void write_verdicts(const std::vector<DatasetVerdict>& verdicts, bool json, Output& out) {
  if (json) {
    return write_json(out, [&](JsonWriter& writer) {
      writer.objects("datasets", verdicts,
                     [&](const DatasetVerdict& verdict) { write_verdict(writer, verdict); });
    });
  }
  for (const DatasetVerdict& verdict : verdicts) {
    if (!verdict.problem.empty()) {
      out << fmt("FAIL  {}\n", printable(verdict.problem));
      continue;
    }
    out << fmt("OK    {}: {}; largest id {}{}\n", printable(verdict.dataset.path), counts_text(verdict),
               verdict.largest_id,
               verdict.vocabulary > 0 ? fmt(", vocabulary {}", verdict.vocabulary)
                                      : " (range not checked: give --tokenizer or --vocab-size)");
    for (const DatasetVerdict::DecodedSample& sample : verdict.samples)
      out << fmt("  {:>9}  {}\n", sample.number, sample_text(sample));
  }
}

}  // namespace muster::data
