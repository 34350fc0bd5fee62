#include "util/input/text_input.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/overwrite_guard.hpp"
#include "util/text.hpp"

namespace muster::inline util {
namespace {

constexpr size_t block_bytes = size_t{1} << 20;
constexpr size_t longest_escape = 32;
constexpr std::string_view no_break_space = "\xC2\xA0";

/// Tidies text[from..] in place. What is cut off at the end stays, for the next call to finish.
void tidy(std::string& text, size_t from) {
  const std::string_view fresh = std::string_view(text).substr(from);
  if (!contains(fresh, "\r") && !contains(fresh, "\x1b") && !contains(fresh, no_break_space)) return;
  size_t out = from;
  for (size_t in = from; in < text.size(); ++in) {
    char c = text[in];
    const char next = text[in + 1];
    if (c == '\r' && next != '\0') {
      if (next == '\n' || next == '\r') continue;
      c = '\n';
    } else if (c == no_break_space[0] && next == no_break_space[1]) {
      c = ' ';
      ++in;
    } else if (c == '\x1b' && next == '[') {
      if (const size_t end = text.find_first_not_of("0123456789;?", in + 2); end != std::string::npos) {
        in = end;
        continue;
      }
    }
    text[out++] = c;
  }
  text.resize(out);
}

bool is_hidden_path(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](std::string_view name) {
    return name.starts_with('.') && name != "." && name != "..";
  });
}

}  // namespace

std::string tidied(std::string text) {
  tidy(text, 0);
  return text;
}

struct TextInput::Unpacked {
  std::string archive;
  size_t files = 0;
  /// The bytes of the archives themselves, and of the files in them that were read.
  size_t scanned = 0;
  size_t opened = 0;

  void check() const {
    constexpr size_t most_bytes = size_t{16} << 30;
    constexpr size_t most_files = 1'000'000;
    if (files > most_files) throw InputError(fmt("{} holds more than {} files", archive, most_files));
    if (std::max(scanned, opened) > most_bytes)
      throw InputError(fmt("{} unpacks to more than {} GiB", archive, most_bytes >> 30));
  }
};

TextInput::TextInput(const std::string& path, Archives archives)
    : name_(path == "-" ? "standard input" : printable(path)),
      file_(nullptr, gzclose),
      source_([this](char* into, size_t room) { return read_file(into, room); }),
      decoder_(nullptr, iconv_close) {
  const int fd = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) throw InputError(SystemError{errno, name_}.message());
  note_input(fd);
  if (struct stat status{}; fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
    file_size_ = static_cast<size_t>(status.st_size);
  file_.reset(gzdopen(fd, "rb"));
  if (!file_) throw std::bad_alloc();
  gzbuffer(file_.get(), 32768);
  start(archives);
}

TextInput::TextInput(std::string name, TextInput& container)
    : name_(std::move(name)),
      file_(nullptr, gzclose),
      source_([&container](char* into, size_t room) { return container.archive_->read(into, room); }),
      unpacked_(container.unpacked_),
      depth_(container.depth_ + 1),
      decoder_(nullptr, iconv_close) {
  start(Archives::allowed);
}

size_t TextInput::read_file(char* into, size_t room) {
  if (gzeof(file_.get()) != 0) return 0;
  const int got = gzread(file_.get(), into, static_cast<unsigned>(room));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw InputError(SystemError{errno, name_}.message());
  if (status == Z_BUF_ERROR)
    throw InputError(name_ + " is truncated: its gzip data ends early; copy it again");
  if (got < 0) throw InputError(name_ + " is damaged: its gzip data does not decompress; copy it again");
  return static_cast<size_t>(got);
}

void TextInput::start(Archives archives) {
  read_block(raw_);
  if (!compression_of(raw_).empty()) {
    decompressor_ = std::make_unique<Archive>(name_, std::exchange(raw_, {}), source_);
    const bool has_data = decompressor_->next_file().has_value();
    source_ = [this, has_data](char* into, size_t room) {
      return has_data ? decompressor_->read(into, room) : 0;
    };
    read_block(raw_);
    if (const std::string_view kind = compression_of(raw_); !kind.empty())
      throw InputError(fmt("{} is damaged: its {} data does not decompress; copy it again", name_, kind));
  }
  const std::string_view format = archive_format_of(raw_);
  if (format.empty()) {
    read_byte_order_mark();
    finish_block(0, false);
    return;
  }
  constexpr int deepest = 3;
  if (archives == Archives::refused) throw InputError(fmt("{} is a {} file; unpack it first", name_, format));
  if (depth_ == deepest) throw InputError(fmt("{} is nested in more than {} archives", name_, deepest - 1));
  if (!unpacked_) unpacked_ = std::make_shared<Unpacked>(Unpacked{.archive = name_});
  archive_ = std::make_unique<Archive>(name_, std::exchange(raw_, {}), [this](char* into, size_t room) {
    const size_t got = source_(into, room);
    unpacked_->scanned += got;
    unpacked_->check();
    return got;
  });
}

void TextInput::each_file(const FileVisitor& visit) {
  while (const std::optional<std::string> path = archive_->next_file()) {
    ++unpacked_->files;
    std::string_view relative = *path;
    if (relative.starts_with("./")) relative.remove_prefix(2);
    const std::string name = fmt("{}/{}", name_, printable(relative));
    if (!is_hidden_path(relative))
      visit(name, [&] { return std::unique_ptr<TextInput>(new TextInput(name, *this)); });
    unpacked_->check();
  }
}

size_t TextInput::read_block(std::string& into) {
  size_t total = 0;
  while (total < block_bytes) {
    // Room takes time to clear, so it grows with the file.
    const size_t room = std::min(block_bytes - total, std::max<size_t>(8192, bytes_read_));
    const size_t start = into.size();
    into.resize(start + room);
    const size_t got = source_(into.data() + start, room);
    into.resize(start + got);
    total += got;
    bytes_read_ += got;
    if (got == 0) break;
  }
  if (unpacked_) {
    unpacked_->opened += total;
    unpacked_->check();
  }
  return total;
}

bool TextInput::fill() {
  const size_t had = text_.size();
  const bool at_end = read_block(encoding_ == Encoding::utf8 ? text_ : raw_) == 0;
  finish_block(had, at_end);
  return !at_end;
}

void TextInput::finish_block(size_t had, bool at_end) {
  if (encoding_ != Encoding::utf8) decode_utf16();
  if (at_end && !raw_.empty()) throw InputError(name_ + " is truncated: it ends inside a UTF-16 character");
  tidy(text_, had - std::min(had, longest_escape));
  if (at_end && text_.ends_with('\r')) text_.back() = '\n';
}

void TextInput::read_byte_order_mark() {
  if (raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF")) {
    encoding_ = Encoding::utf16;
    decoder_.reset(iconv_open("UTF-8", "UTF-16"));
  } else {
    text_ = without_bom(std::exchange(raw_, {}));
  }
}

void TextInput::decode_utf16() {
  std::string decoded(2 * raw_.size(), '\0');
  char* from = raw_.data();
  char* to = decoded.data();
  size_t unread = raw_.size();
  size_t room = decoded.size();
  // EINVAL means that the block ends inside a character, which the next block completes.
  if (iconv(decoder_.get(), &from, &unread, &to, &room) == static_cast<size_t>(-1) && errno != EINVAL)
    throw InputError(name_ + " is not valid UTF-16; save it as UTF-8");
  text_.append(decoded, 0, decoded.size() - room);
  raw_.erase(0, raw_.size() - unread);
}

std::string_view TextInput::next_lines() {
  text_.erase(0, handed_out_);
  size_t end = text_.rfind('\n');
  while (end == std::string::npos) {
    if (text_.size() > line_limit)
      throw InputError(name_ + " has a line of more than 1 MiB, so it is not a log");
    const bool more = fill();
    end = more ? text_.rfind('\n') : text_.size() - 1;
    if (!more) break;
  }
  handed_out_ = end + 1;
  return std::string_view(text_).substr(0, handed_out_);
}

std::string_view TextInput::next_block() {
  text_.erase(0, handed_out_);
  bool more = true;
  while (more && text_.size() <= longest_escape) more = fill();
  // The end is kept back, since what follows may change how it is tidied.
  handed_out_ = more ? text_.size() - longest_escape : text_.size();
  return std::string_view(text_).substr(0, handed_out_);
}

void TextInput::each_line(const TextSink& take) {
  for (std::string_view lines = next_lines(); !lines.empty(); lines = next_lines()) {
    if (lines.ends_with('\n')) lines.remove_suffix(1);
    for (const std::string_view line : split(lines, '\n')) take(line);
  }
}

bool TextInput::skip_to_last(size_t bytes) {
  const auto from = static_cast<z_off_t>(file_size_ - std::min(bytes, file_size_));
  if (!file_ || decompressor_ || gzdirect(file_.get()) == 0) return false;
  if (encoding_ != Encoding::utf8 || from <= gztell(file_.get())) return false;
  if (gzseek(file_.get(), from, SEEK_SET) < 0) throw InputError(SystemError{errno, name_}.message());
  text_.clear();
  fill();
  handed_out_ = std::min(text_.find('\n'), text_.size() - 1) + 1;
  return true;
}

std::string TextInput::read_all(size_t limit) {
  do {
    if (text_.size() > limit)
      throw InputError(fmt("{} is larger than {} MiB, the limit for its kind", name_, limit >> 20));
  } while (fill());
  return std::move(text_);
}

}  // namespace muster::inline util
