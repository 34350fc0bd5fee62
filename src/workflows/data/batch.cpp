#include "workflows/data/batch.hpp"

#include "util/format.hpp"

namespace muster::data {

BatchMaker::BatchMaker(const Tokenizer& tokenizer, const DocumentFilter& selection, const Framing& framing,
                       uint64_t expected_bytes)
    : id_width_(tokenizer.id_width()),
      selection_(selection),
      framing_(framing),
      reader_(selection),
      encoder_(Encoder::create(tokenizer, expected_bytes)) {}

void BatchMaker::make(const Chunk& chunk, Batch& batch) {
  batch.ids.resize(0);
  batch.lengths.clear();
  batch.bad_lines.clear();
  batch.counts = {.bytes = chunk.lines.size()};
  batch.lines = 0;
  for (std::string_view rest = chunk.lines; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++batch.lines;
    using enum DocumentReader::ParsedLine;
    const auto outcome = reader_.read(line);
    if (outcome == document) add_document(reader_.texts(), batch);
    if (outcome == dropped) ++batch.counts.dropped;
    if (outcome == bad) batch.bad_lines.push_back({batch.lines, reader_.problem()});
  }
  for (const Chunk::Row& row : chunk.rows) add_row(chunk, row, batch);
  if (!chunk.damage.empty()) batch.bad_lines.push_back({batch.lines + 1, chunk.damage});
  batch.lines += chunk.lost_rows;
  batch.counts.tokens = batch.ids.size() / id_width_;
  batch.counts.sequences = batch.lengths.size() - batch.counts.documents;
  batch.counts.bad_lines = batch.bad_lines.size();
}

void BatchMaker::add_row(const Chunk& chunk, const Chunk::Row& row, Batch& batch) {
  using Kind = Chunk::Row::Kind;
  ++batch.lines;
  const auto reject = [&](std::string_view problem) {
    batch.bad_lines.push_back({batch.lines, fmt("\"{}\" {}", printable(selection_.key), problem)});
  };
  if (row.kind == Kind::null) return reject("is null, not a string");
  if (row.kind == Kind::too_long) return reject("is longer than 1 GiB");
  if (row.kind == Kind::dropped) {
    ++batch.counts.dropped;
    return;
  }
  row_texts_.clear();
  for (const Chunk::Text& text : std::span(chunk.texts).subspan(row.first_text, row.texts)) {
    batch.counts.bytes += text.size;
    if (!is_utf8_text(row_texts_.emplace_back(chunk.storage.data() + text.offset, text.size)))
      return reject("is not UTF-8");
  }
  add_document(row_texts_, batch);
}

void BatchMaker::add_document(const std::vector<std::string_view>& texts, Batch& batch) {
  const size_t earlier_sequences = batch.lengths.size();
  for (const std::string_view text : texts) {
    const size_t start = batch.ids.size();
    append(framing_.before_text, batch);
    encoder_->encode(text, batch.ids);
    append(framing_.after_text, batch);
    if (batch.ids.size() > start)
      batch.lengths.push_back(static_cast<uint32_t>((batch.ids.size() - start) / id_width_));
  }
  if (batch.lengths.size() > earlier_sequences) {
    append(framing_.after_document, batch);
    batch.lengths.back() += static_cast<uint32_t>(framing_.after_document.size());
  }
  batch.lengths.push_back(0);
  ++batch.counts.documents;
}

void BatchMaker::append(const Ids& ids, Batch& batch) const {
  for (const uint32_t& id : ids) batch.ids.append(bytes_of(&id).substr(0, id_width_));
}

}  // namespace muster::data
