// From a chunk of lines or rows to its tokens: the work that threads do side by side.
#pragma once

#include "workflows/data/input/chunks.hpp"
#include "workflows/data/input/documents.hpp"
#include "workflows/data/output/record.hpp"
#include "workflows/data/tokenizer/encoder.hpp"

namespace muster::data {

/// What surrounds the ids of the text.
struct Framing {
  /// Each string has these, even an empty one.
  Ids before_text;
  Ids after_text;
  /// Ends the last sequence of a document that has any.
  Ids after_document;
};

struct Batch {
  struct BadLine {
    /// From the chunk's first, which is 1.
    uint64_t number;
    std::string problem;
  };

  ByteBuffer ids;
  /// As a Sink takes them.
  std::vector<uint32_t> lengths;
  Counts counts;
  uint64_t lines = 0;
  std::vector<BadLine> bad_lines;

  size_t memory() const { return ids.size() + (lengths.size() * 4) + (bad_lines.size() * 160); }
};

class BatchMaker {
 public:
  BatchMaker(const Tokenizer& tokenizer, const DocumentFilter& selection, const Framing& framing,
             uint64_t expected_bytes);

  /// Replaces what the batch held.
  void make(const Chunk& chunk, Batch& batch);

 private:
  void add_row(const Chunk& chunk, const Chunk::Row& row, Batch& batch);
  void add_document(const std::vector<std::string_view>& texts, Batch& batch);
  void append(const Ids& ids, Batch& batch) const;

  size_t id_width_;
  const DocumentFilter& selection_;
  const Framing& framing_;
  DocumentReader reader_;
  std::vector<std::string_view> row_texts_;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace muster::data
