// Reads the fields of a GGUF header in order, a block at a time, and never past the file or the limit.
#pragma once

#include <cstring>

#include "util/error.hpp"
#include "util/format.hpp"
#include "workflows/llm/gguf.hpp"

namespace muster::llm {

class GgufCursor {
 public:
  /// The largest real headers, with a quarter of a million tokens and their merges, are an eighth of this.
  static constexpr uint64_t longest_header = uint64_t{128} << 20;

  /// `spent` is what the headers of earlier parts have taken of the limit.
  GgufCursor(std::string name, const Fetch& fetch, uint64_t spent)
      : name_(std::move(name)), fetch_(fetch), limit_(longest_header - spent) {
    load();
  }

  uint64_t position() const { return position_; }
  uint64_t file_size() const { return piece_.file_size; }
  /// The start of the file, until more than a block has been read.
  std::string_view first_bytes() const { return piece_.bytes; }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError(fmt("{}: byte {}: {}; download it again", printable(name_), position_, problem));
  }

  /// Refuses a count of things that could not all be in the header.
  void expect(uint64_t count, uint64_t least_bytes_each, std::string_view what) const {
    if (count > (limit_ - position_) / least_bytes_each)
      refuse(fmt("the header is not valid: {} {} would take it past 128 MiB", count, what));
    if (position_ + (count * least_bytes_each) > file_size())
      refuse(fmt("the header is truncated: the file's {} bytes end before {} {}", file_size(), count, what));
  }

  void skip(uint64_t size) {
    expect(size, 1, "more bytes");
    position_ += size;
  }

  /// Valid until the next call. At most a block.
  std::string_view take(size_t size) {
    expect(size, 1, "more bytes");
    if (position_ + size > start_ + piece_.bytes.size()) load();
    if (position_ + size > start_ + piece_.bytes.size()) refuse("the header is truncated");
    position_ += size;
    return std::string_view(piece_.bytes).substr(position_ - size - start_, size);
  }

  template <typename T>
  T read() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// Keeps the first `most` bytes.
  std::string text(size_t most) {
    const auto length = read<uint64_t>();
    expect(length, 1, "bytes of text");
    std::string kept(take(std::min<uint64_t>(length, most)));
    skip(length - kept.size());
    return kept;
  }

 private:
  void load() {
    constexpr size_t block = size_t{2} << 20;
    piece_ = fetch_(name_, position_, block);
    start_ = position_;
  }

  std::string name_;
  const Fetch& fetch_;
  uint64_t limit_;
  Piece piece_;
  uint64_t start_ = 0;
  uint64_t position_ = 0;
};

}  // namespace muster::llm
