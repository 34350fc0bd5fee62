#include "workflows/data/input/chunks.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/input/parquet.hpp"

namespace muster::data {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr const char* too_long = "the line is longer than 1 GiB";

}  // namespace

void Chunk::clear() {
  storage.clear();
  lines = {};
  rows.clear();
  texts.clear();
  damage.clear();
  lost_rows = 0;
}

void read_chunk(const File& file, uint64_t begin, uint64_t end, Chunk& chunk) {
  chunk.clear();
  ByteBuffer& bytes = chunk.storage;
  // The byte before tells whether a line starts at `begin`.
  const uint64_t origin = begin == 0 ? 0 : begin - 1;
  const auto read_more = [&](size_t count) {
    const size_t got = file.read(origin + bytes.size(), bytes.room(count), count);
    bytes.resize(bytes.size() + got);
    return got > 0;
  };
  const size_t own = end - origin;
  read_more(own + (chunk_bytes / 64));
  if (bytes.size() < own) throw std::runtime_error(file.path() + " has shrunk while it was being read");
  if (own == 0) return;
  const size_t newline_before = begin == 0 ? npos : bytes.view().substr(0, own - 1).find('\n');
  if (begin != 0 && newline_before == npos) return;

  const size_t first = newline_before + 1;
  size_t last = bytes.view().find('\n', own - 1);
  while (last == npos) {
    const size_t searched = bytes.size();
    if (searched > own + longest_line) {
      chunk.damage = too_long;
      const size_t sound = bytes.view().substr(0, own).rfind('\n') + 1;
      chunk.lines = bytes.view().substr(first, sound - first);
      return;
    }
    last = read_more(chunk_bytes / 4) ? bytes.view().find('\n', searched) : searched - 1;
  }
  chunk.lines = bytes.view().substr(first, last + 1 - first);
}

uint64_t lines_before(const Input& input) {
  if (input.kind == Input::Kind::parquet) return rows_before(input);
  const uint64_t offset = input.begin;
  const File file = File::to_read(input.path);
  uint64_t lines = offset == 0 ? 0 : 1;
  for (uint64_t at = 0; at + 1 < offset && !interrupted(); at += chunk_bytes)
    lines += static_cast<uint64_t>(
        std::ranges::count(file.read(at, std::min(chunk_bytes, offset - 1 - at)), '\n'));
  return lines;
}

ArchiveStream::ArchiveStream(const std::string& path, uint64_t offset)
    : unpacker_(Unpacker::open(path)), offset_(offset) {
  ByteBuffer ignored;
  for (uint64_t left = offset; left > 0;) {
    const size_t got = unpacker_->read(ignored.room(chunk_bytes), std::min(left, chunk_bytes));
    if (got == 0) throw std::runtime_error(path + " has changed since the checkpoint");
    left -= got;
  }
}

bool ArchiveStream::read(Chunk& chunk) {
  chunk.clear();
  ByteBuffer& bytes = chunk.storage;
  bytes.append(unfinished_line_);
  size_t whole = 0;
  bool more = true;
  while (whole == 0 && more) {
    char* const fresh = bytes.room(chunk_bytes);
    const size_t got = unpacker_->read(fresh, chunk_bytes);
    if (const void* const newline = memrchr(fresh, '\n', got))
      whole = static_cast<size_t>(static_cast<const char*>(newline) - bytes.data()) + 1;
    bytes.resize(bytes.size() + got);
    chunk.damage = whole == 0 && bytes.size() > longest_line ? too_long : unpacker_->damage();
    more = got == chunk_bytes && chunk.damage.empty();
  }
  if (!more && chunk.damage.empty()) whole = bytes.size();
  chunk.lines = bytes.view().substr(0, whole);
  unfinished_line_ = more ? bytes.view().substr(whole) : "";
  offset_ += whole;
  return more;
}

}  // namespace muster::data
