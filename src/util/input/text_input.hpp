// Reads a user's file as they really saved it, and hands on clean UTF-8 lines.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

#include "util/input/archive.hpp"
#include "util/text.hpp"

namespace muster::inline util {

/// Text from another source, with its line ends, colours and spaces treated as TextInput treats them.
std::string tidied(std::string text);

/// Undoes compression, a byte order mark and the UTF-16 that it may announce, CR and CRLF line ends, terminal
/// colours and no-break spaces. Memory stays bounded whatever the size. Everything throws InputError, naming
/// the file.
class TextInput {
 public:
  /// A line longer than this is refused.
  static constexpr size_t line_limit = size_t{1} << 20;

  enum class Archives : unsigned char { refused, allowed };
  using Opener = std::function<std::unique_ptr<TextInput>()>;
  using FileVisitor = std::function<void(const std::string& name, const Opener& open)>;

  /// "-" is standard input.
  explicit TextInput(const std::string& path, Archives archives = Archives::refused);
  TextInput(const TextInput&) = delete;
  TextInput& operator=(const TextInput&) = delete;
  ~TextInput() = default;

  const std::string& name() const { return name_; }
  /// An archive has no text of its own.
  bool is_archive() const { return archive_ != nullptr; }
  /// Visits an archive's files in turn, as "ARCHIVE/PATH", but for hidden ones. Each can be opened only
  /// during its visit, and may be an archive too.
  void each_file(const FileVisitor& visit);
  /// The first megabyte or so, which is not consumed.
  std::string_view head() const { return text_; }
  /// The next whole lines, valid until the next call; empty at the end. Only the last may lack its newline.
  std::string_view next_lines();
  /// The same for text whose lines may be of any length: a block may end anywhere.
  std::string_view next_block();
  /// Hands on each remaining line, without its newline.
  void each_line(const TextSink& take);
  /// Goes on from the first whole line among the file's last `bytes`. False if that would skip nothing, and
  /// for a pipe or a file that is compressed or in UTF-16, which are left as they are.
  bool skip_to_last(size_t bytes);
  /// All of it, which may be at most `limit` bytes.
  std::string read_all(size_t limit);

 private:
  enum class Encoding : unsigned char { utf8, utf16 };

  /// What an archive and those within it have unpacked so far.
  struct Unpacked;

  TextInput(std::string name, TextInput& container);

  size_t read_file(char* into, size_t room);
  /// Reads the first block, and takes off what it shows the text to be packed in.
  void start(Archives archives);
  /// Appends a megabyte, or what is left, and says how much.
  size_t read_block(std::string& into);
  /// Appends to text_; false at the end of the file.
  bool fill();
  /// Decodes and tidies what has been read since text_ had `had` bytes.
  void finish_block(size_t had, bool at_end);
  void read_byte_order_mark();
  void decode_utf16();

  std::string name_;
  /// Null for a file in an archive.
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  ByteSource source_;
  size_t bytes_read_ = 0;
  std::unique_ptr<Archive> decompressor_;
  std::unique_ptr<Archive> archive_;
  std::shared_ptr<Unpacked> unpacked_;
  /// How many archives it is within.
  int depth_ = 0;
  /// When it was opened; zero for a pipe.
  size_t file_size_ = 0;
  Encoding encoding_ = Encoding::utf8;
  std::unique_ptr<void, int (*)(void*)> decoder_;
  std::string raw_;
  std::string text_;
  size_t handed_out_ = 0;
};

}  // namespace muster::inline util
