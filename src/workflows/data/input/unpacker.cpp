#include "workflows/data/input/unpacker.hpp"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "util/format.hpp"

namespace muster::data {
namespace {

using namespace std::literals;

constexpr const char* truncated = "the archive is truncated";

class PlainUnpacker final : public Unpacker {
 public:
  explicit PlainUnpacker(File file) : Unpacker(std::move(file)) {
    // Only a name that ends as an archive's does leads here, and no archive is empty.
    if (file_.size() < 2) damage_ = truncated;
  }

  size_t read(char* into, size_t count) override {
    const size_t got = file_.read(consumed_, into, count);
    consumed_ += got;
    return got;
  }
};

/// ISA-L, which is three times as fast as zlib.
class GzipUnpacker final : public Unpacker {
 public:
  explicit GzipUnpacker(File file) : Unpacker(std::move(file)) {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  size_t read(char* into, size_t count) override {
    state_.next_out = reinterpret_cast<uint8_t*>(into);
    state_.avail_out = static_cast<uint32_t>(count);
    while (state_.avail_out > 0 && damage_.empty()) {
      if (state_.block_state == ISAL_BLOCK_FINISH && !start_next_member()) break;
      const bool more = has_input();
      const uint32_t space = state_.avail_out;
      const int status = isal_inflate(&state_);
      if (status < 0 || status == ISAL_NEED_DICT) {
        damage_ =
            status == ISAL_INCORRECT_CHECKSUM ? "the archive fails its checksum" : "the archive is damaged";
      } else if (!more && state_.avail_out == space && state_.block_state != ISAL_BLOCK_FINISH) {
        damage_ = truncated;
      }
    }
    return count - state_.avail_out;
  }

 private:
  bool has_input() {
    if (state_.avail_in > 0) return true;
    const std::string_view block = refill();
    state_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(block.data()));
    state_.avail_in = static_cast<uint32_t>(block.size());
    return !block.empty();
  }

  /// A file may be several archives in a row, and may be padded with zeros.
  bool start_next_member() {
    for (; has_input() && *state_.next_in == 0; --state_.avail_in) ++state_.next_in;
    if (state_.avail_in == 0) return false;
    isal_inflate_reset(&state_);
    state_.crc_flag = ISAL_GZIP;
    return true;
  }

  inflate_state state_{};
};

class ZstdUnpacker final : public Unpacker {
 public:
  explicit ZstdUnpacker(File file) : Unpacker(std::move(file)) {
    if (!context_) throw std::bad_alloc();
    // As written by `zstd --long=31`. Only a file that asks for such a window gets one.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

  size_t read(char* into, size_t count) override {
    ZSTD_outBuffer out{into, count, 0};
    while (out.pos < count && damage_.empty()) {
      if (in_.pos == in_.size) {
        const std::string_view block = refill();
        in_ = {block.data(), block.size(), 0};
        if (block.empty() && between_frames_) break;
      }
      const size_t earlier = out.pos;
      const size_t status = ZSTD_decompressStream(context_.get(), &out, &in_);
      between_frames_ = status == 0;
      if (ZSTD_isError(status) != 0) {
        damage_ = fmt("the archive is damaged ({})", ZSTD_getErrorName(status));
      } else if (in_.size == 0 && out.pos == earlier && !between_frames_) {
        damage_ = truncated;
      }
    }
    return out.pos;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  ZSTD_inBuffer in_{};
  bool between_frames_ = false;
};

}  // namespace

Packing packing_of(const File& file) {
  const std::string head = file.read(0, 32);
  if (head.starts_with("\x1f\x8b")) return Packing::gzip;
  // pzstd starts with a frame that is to be skipped.
  if (head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\x50\x2a\x4d\x18")) return Packing::zstd;
  if (head.starts_with("PAR1")) return Packing::parquet;

  const std::string name = shell_words({file.path()});
  const auto refuse = [&](std::string_view format, std::string_view command) {
    throw InputError(
        fmt("{} is {}, and muster reads Parquet, and JSON Lines in UTF-8 (plain, gzip or zstd). Convert it "
            "with:\n{}",
            file.path(), format, command));
  };
  if (head.starts_with("PARE")) throw InputError(file.path() + " is encrypted Parquet; decrypt it first");
  if (head.starts_with("\xfd\x37zXZ")) refuse("an xz archive", "xz -dk " + name);
  if (head.starts_with("BZh")) refuse("a bzip2 archive", "bzip2 -dk " + name);
  if (head.starts_with("\x04\x22\x4d\x18")) refuse("an LZ4 archive", "lz4 -d " + name);
  if (head.starts_with("PK\x03\x04")) refuse("a zip archive", "unzip " + name);
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff") || head.starts_with("{\0\"\0"sv))
    refuse("UTF-16", fmt("iconv -f UTF-16 -t UTF-8 {} > converted.jsonl", name));
  if (trim(without_bom(head)).starts_with('['))
    refuse("a JSON array", fmt("jq -c '.[]' {} > converted.jsonl", name));
  if (head.starts_with("version https://git-lfs")) refuse("a Git LFS pointer", "git lfs pull");
  return Packing::plain;
}

std::unique_ptr<Unpacker> Unpacker::open(const std::string& path) {
  File file = File::to_read(path);
  const Packing packing = packing_of(file);
  if (packing == Packing::gzip) return std::make_unique<GzipUnpacker>(std::move(file));
  if (packing == Packing::zstd) return std::make_unique<ZstdUnpacker>(std::move(file));
  return std::make_unique<PlainUnpacker>(std::move(file));
}

std::string_view Unpacker::refill() {
  block_.resize(size_t{1} << 18);
  const size_t got = file_.read(consumed_, block_.data(), block_.size());
  consumed_ += got;
  return {block_.data(), got};
}

}  // namespace muster::data
