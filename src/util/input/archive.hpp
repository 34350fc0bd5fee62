// Archives and compressed files, read as streams through libarchive. The library takes milliseconds to load,
// so it is loaded when the first such file is met.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct archive;  // NOLINT(readability-identifier-naming): libarchive's.

namespace muster::inline util {

/// Fills up to `room` bytes and says how many; zero at the end.
using ByteSource = std::function<size_t(char* into, size_t room)>;

/// "gzip", "xz", "zstd", "bzip2" or "lz4", by a file's first bytes; else "".
std::string_view compression_of(std::string_view head);
/// "tar" or "zip", likewise.
std::string_view archive_format_of(std::string_view head);

/// Everything throws InputError, naming the file.
class Archive {
 public:
  /// `head` holds the first bytes, and `rest` gives the others. Compressed data counts as an archive of one
  /// file.
  Archive(std::string name, std::string head, ByteSource rest);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  /// Moves on to the next regular file and gives its path; none at the end.
  std::optional<std::string> next_file();
  /// Reads from that file, as a ByteSource does.
  size_t read(char* into, size_t room);

 private:
  /// Puts the next bytes into block_, and says how many.
  size_t next_block();
  void check_end();
  [[noreturn]] void refuse() const;

  std::string name_;
  std::string_view format_;
  std::string block_;
  bool head_is_unread_ = true;
  ByteSource rest_;
  size_t trailing_zeros_ = 0;
  /// What `rest_` threw, which must not pass through the library.
  std::exception_ptr failure_;
  std::unique_ptr<::archive, int (*)(::archive*)> reader_;
};

}  // namespace muster::inline util
