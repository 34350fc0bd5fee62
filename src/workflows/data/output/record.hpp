// What muster keeps beside a dataset: how far the work has come, and at the end what was made, and from what.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "util/files.hpp"

namespace muster::data {

enum class DatasetFormat : uint8_t { megatron, mds };
constexpr auto names_of(DatasetFormat /*tag*/) { return std::array<std::string_view, 2>{"megatron", "mds"}; }

struct Counts {
  uint64_t documents = 0;
  /// The texts that gave tokens. A document has several if its text is a list.
  uint64_t sequences = 0;
  uint64_t tokens = 0;
  uint64_t dropped = 0;
  uint64_t bad_lines = 0;
  /// Of JSON Lines, unpacked, and of Parquet's text.
  uint64_t bytes = 0;

  Counts& operator+=(const Counts& more);
};

/// Everything before this place has been written.
struct Position {
  uint64_t input = 0;
  /// From the start of the input's range, in unpacked bytes and in lines. Parquet counts rows for both.
  uint64_t offset = 0;
  uint64_t lines = 0;
  /// Of all the inputs' files, for the progress bar.
  uint64_t consumed = 0;
  /// The length of the list of bad lines.
  uint64_t listed = 0;
  Counts counts;
};

struct Record {
  /// A digest of the inputs, the tokenizer and every option that changes the output.
  std::string recipe;
  std::string tokenizer;
  uint64_t vocabulary = 0;
  Position position;
  /// The finished files, with their sizes. The last is the index, without which no reader takes the rest.
  std::vector<std::pair<std::string, uint64_t>> files;
};

/// None if it is absent or damaged.
std::optional<Record> read_record(const Path& path);
void write_record(const Path& path, const Record& record);

}  // namespace muster::data
