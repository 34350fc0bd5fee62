// Whole lines or rows, about a megabyte at a time: the unit of work of a thread.
#pragma once

#include <vector>

#include "workflows/data/buffer.hpp"
#include "workflows/data/input/inputs.hpp"
#include "workflows/data/input/unpacker.hpp"

namespace muster::data {

inline constexpr size_t chunk_bytes = size_t{1} << 20;
inline constexpr size_t longest_line = size_t{1} << 30;

/// It has lines of JSON or rows of Parquet.
struct Chunk {
  struct Text {
    size_t offset;
    size_t size;
  };
  struct Row {
    enum class Kind : uint8_t { document, dropped, null, too_long };

    Kind kind = Kind::document;
    size_t first_text = 0;
    size_t texts = 0;
  };

  ByteBuffer storage;
  /// Within the storage.
  std::string_view lines;
  std::vector<Row> rows;
  /// Those of the rows, within the storage. They may not be UTF-8.
  std::vector<Text> texts;
  /// What is wrong with the line or row after these, where the file could not be read on; or "".
  std::string damage;
  /// How many rows the damage has cost.
  uint64_t lost_rows = 0;

  void clear();
  size_t memory() const {
    return storage.size() + (rows.size() * sizeof(Row)) + (texts.size() * sizeof(Text));
  }
};

/// The lines of a plain file that start in [begin, end).
void read_chunk(const File& file, uint64_t begin, uint64_t end, Chunk& chunk);
/// How many lines or rows of its file come before the input's range.
uint64_t lines_before(const Input& input);

/// The chunks of an input that can only be read in order.
class ChunkStream {
 public:
  virtual ~ChunkStream() = default;

  /// False if this chunk is the last.
  virtual bool read(Chunk& chunk) = 0;
  /// Where the next chunk starts, in unpacked bytes or in rows, and about where in the input's bytes.
  virtual uint64_t offset() const = 0;
  virtual uint64_t consumed() const = 0;
};

class ArchiveStream final : public ChunkStream {
 public:
  /// Passes over the first `offset` bytes of the content.
  ArchiveStream(const std::string& path, uint64_t offset);

  bool read(Chunk& chunk) override;
  uint64_t offset() const override { return offset_; }
  uint64_t consumed() const override { return unpacker_->consumed(); }

 private:
  std::unique_ptr<Unpacker> unpacker_;
  uint64_t offset_;
  std::string unfinished_line_;
};

}  // namespace muster::data
