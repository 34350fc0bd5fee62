#include "util/input/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

// NOLINTNEXTLINE(bugprone-macro-parentheses): decltype needs the bare name.
#define MUSTER_ARCHIVE(name) reinterpret_cast<decltype(name)*>(libarchive().find(#name))

namespace muster::inline util {
namespace {

const SharedLibrary& libarchive() {
  static const SharedLibrary library({"libarchive.so.13"});
  return library;
}

/// libarchive gives names in the locale's encoding, and none at all if that cannot hold them.
class Utf8Names {
 public:
  Utf8Names() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    previous_ = uselocale(utf8);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(previous_); }

 private:
  locale_t previous_;
};

}  // namespace

std::string_view compression_of(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return "gzip";
  if (head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18")) return "zstd";
  if (head.starts_with("\3757zXZ")) return "xz";
  if (head.starts_with("\x04\x22\x4D\x18")) return "lz4";
  return head.starts_with("BZh") && head.size() > 4 && head.substr(4).starts_with("1AY&SY") ? "bzip2" : "";
}

std::string_view archive_format_of(std::string_view head) {
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) return "zip";
  const bool has_mark = head.size() > 262 && head.substr(257, 5) == "ustar";
  // Text may have that word there by chance, but no NUL.
  return has_mark && head.substr(0, 512).find('\0') != std::string_view::npos ? "tar" : "";
}

Archive::Archive(std::string name, std::string head, ByteSource rest)
    : name_(std::move(name)),
      format_(archive_format_of(head)),
      block_(std::move(head)),
      rest_(std::move(rest)),
      reader_(nullptr, nullptr) {
  const bool is_one_file = format_.empty();
  if (is_one_file) format_ = compression_of(block_);
  // The newest function that is used, from libarchive 3.3.3.
  if (!libarchive() || MUSTER_ARCHIVE(archive_read_support_filter_zstd) == nullptr) {
    throw InputError(
        fmt("{} is a {} file, for which muster needs libarchive 3.3.3 or later; install that "
            "(libarchive13 on Debian), or unpack the file first",
            name_, format_));
  }
  reader_ = {MUSTER_ARCHIVE(archive_read_new)(), MUSTER_ARCHIVE(archive_read_free)};
  if (!reader_) throw std::bad_alloc();
  if (is_one_file) {
    for (auto* const support :
         {MUSTER_ARCHIVE(archive_read_support_filter_gzip), MUSTER_ARCHIVE(archive_read_support_filter_xz),
          MUSTER_ARCHIVE(archive_read_support_filter_zstd), MUSTER_ARCHIVE(archive_read_support_filter_bzip2),
          MUSTER_ARCHIVE(archive_read_support_filter_lz4), MUSTER_ARCHIVE(archive_read_support_format_raw),
          MUSTER_ARCHIVE(archive_read_support_format_empty)})
      support(reader_.get());
  } else {
    MUSTER_ARCHIVE(archive_read_support_format_tar)(reader_.get());
    MUSTER_ARCHIVE(archive_read_support_format_zip_streamable)(reader_.get());
  }
  const auto supply = [](::archive* /*reader*/, void* self, const void** bytes) -> la_ssize_t {
    auto& own = *static_cast<Archive*>(self);
    try {
      const size_t size = own.next_block();
      *bytes = own.block_.data();
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      own.failure_ = std::current_exception();
      return -1;
    }
  };
  if (MUSTER_ARCHIVE(archive_read_open)(reader_.get(), this, nullptr, supply, nullptr) != ARCHIVE_OK)
    refuse();
}

size_t Archive::next_block() {
  if (!std::exchange(head_is_unread_, false)) {
    constexpr size_t block_size = size_t{1} << 16;
    block_.resize(block_size);
    block_.resize(rest_(block_.data(), block_size));
  }
  const size_t last = block_.find_last_not_of('\0');
  trailing_zeros_ = last == std::string::npos ? trailing_zeros_ + block_.size() : block_.size() - last - 1;
  return block_.size();
}

std::optional<std::string> Archive::next_file() {
  const Utf8Names names;
  for (archive_entry* entry = nullptr;;) {
    const int status = MUSTER_ARCHIVE(archive_read_next_header)(reader_.get(), &entry);
    if (status == ARCHIVE_EOF) break;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) refuse();
    if (MUSTER_ARCHIVE(archive_entry_filetype)(entry) != AE_IFREG ||
        MUSTER_ARCHIVE(archive_entry_hardlink)(entry) != nullptr)
      continue;
    const char* const path = MUSTER_ARCHIVE(archive_entry_pathname)(entry);
    return path == nullptr ? "unnamed" : path;
  }
  check_end();
  return std::nullopt;
}

/// Reading to the end verifies the checksum of the compression around the archive.
void Archive::check_end() {
  if (failure_) refuse();
  while (next_block() > 0) {
  }
  // libarchive takes a tar file that was cut between two members for a whole one.
  constexpr size_t end_mark = 512;
  if (format_ == "tar" && trailing_zeros_ < end_mark)
    throw InputError(name_ + " is truncated: its tar data lacks the mark of its end; copy it again");
}

size_t Archive::read(char* into, size_t room) {
  const la_ssize_t got = MUSTER_ARCHIVE(archive_read_data)(reader_.get(), into, room);
  if (got < 0) refuse();
  return static_cast<size_t>(got);
}

void Archive::refuse() const {
  if (failure_) std::rethrow_exception(failure_);
  const char* const reason = MUSTER_ARCHIVE(archive_error_string)(reader_.get());
  throw InputError(fmt("{} is truncated, damaged or encrypted: its {} data cannot be read{}", name_, format_,
                       reason == nullptr ? "" : fmt(" ({})", printable(reason, 120))));
}

}  // namespace muster::inline util

#undef MUSTER_ARCHIVE
