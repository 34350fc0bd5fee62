#include "workflows/llm/gguf.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <set>

#include "util/files.hpp"
#include "util/overwrite_guard.hpp"
#include "workflows/llm/gguf_cursor.hpp"

namespace muster::llm {
namespace {

constexpr uint64_t most_keys = 4096;
constexpr uint64_t most_tensors = 131072;
constexpr double most_parts = 1024;
constexpr size_t longest_text = 256;
/// A hundred times the largest model. Sums of such sizes cannot overflow.
constexpr double largest_size = 0x1p48;

constexpr uint32_t string_type = 8;
constexpr uint32_t array_type = 9;
/// By type; for a string, that of its length.
constexpr std::array<uint64_t, 13> value_sizes{1, 1, 2, 2, 4, 4, 4, 1, 8, 0, 8, 8, 8};

double read_number(GgufCursor& in, uint32_t type) {
  if (type == 6) return in.read<float>();
  if (type == 12) return in.read<double>();
  uint64_t bits = 0;
  std::memcpy(&bits, in.take(value_sizes[type]).data(), value_sizes[type]);
  const bool is_signed = type == 1 || type == 3 || type == 5 || type == 11;
  const uint64_t unused = 64 - (8 * value_sizes[type]);
  return is_signed ? static_cast<double>(static_cast<int64_t>(bits << unused) >> unused)
                   : static_cast<double>(bits);
}

void read_key(GgufCursor& in, Gguf& into) {
  const std::string key = in.text(longest_text);
  if (key.empty()) in.refuse("the header is damaged: a key has no name");
  auto type = in.read<uint32_t>();
  if (type == string_type) {
    into.texts[key] = in.text(longest_text);
    return;
  }
  const bool is_array = type == array_type;
  if (is_array) type = in.read<uint32_t>();
  if (type >= value_sizes.size() || type == array_type)
    in.refuse(fmt("the header is damaged: '{}' has a value of type {}", printable(key, 80), type));
  const uint64_t count = is_array ? in.read<uint64_t>() : 1;
  in.expect(count, value_sizes[type], fmt("values of '{}'", printable(key, 80)));
  if (type == string_type) {
    for (uint64_t i = 0; i < count; ++i) in.skip(in.read<uint64_t>());
  } else if (count > most_layers) {
    in.skip(count * value_sizes[type]);
  } else {
    std::vector<double>& numbers = into.numbers[key] = {};
    while (numbers.size() < count) numbers.push_back(read_number(in, type));
  }
}

/// Gives the offset of its data.
double read_tensor(GgufCursor& in, Tensor& tensor) {
  tensor.name = in.text(longest_text);
  const auto refuse = [&](std::string_view problem) {
    in.refuse(fmt("the header is not valid: tensor '{}' has {}", printable(tensor.name, 80), problem));
  };
  if (tensor.name.empty()) refuse("no name");
  const auto dimensions = in.read<uint32_t>();
  if (dimensions > 4) refuse(fmt("{} dimensions", dimensions));
  tensor.row_length = tensor.elements = 1;
  for (uint32_t i = 0; i < dimensions; ++i) {
    const auto length = static_cast<double>(in.read<uint64_t>());
    if (i == 0) tensor.row_length = length;
    tensor.elements *= length;
    if (std::max(length, tensor.elements) > largest_size) refuse("more than 2^48 elements");
  }
  const auto type = in.read<uint32_t>();
  if (type > 255) refuse(fmt("type {}", type));
  tensor.type = tensor_type(type);
  if (tensor.type != nullptr) {
    if (std::fmod(tensor.row_length, tensor.type->block_elements) != 0)
      refuse(fmt("rows that are not whole blocks of {}", tensor.type->name));
    tensor.bytes = tensor.type->bytes_of(tensor.elements);
  }
  const auto offset = static_cast<double>(in.read<uint64_t>());
  if (offset > largest_size) refuse("its data past byte 2^48");
  return offset;
}

const char* advice_for_other_file(std::string_view start) {
  if (start.starts_with("version https://git-lfs")) return "it is a Git LFS pointer; run `git lfs pull`";
  if (trim(start).starts_with('<')) return "it is a web page; download the file that it links to";
  return "convert it with llama.cpp's convert_hf_to_gguf.py";
}

void read_magic(GgufCursor& in, const std::string& name) {
  const std::string_view start = in.first_bytes().substr(0, 64);
  if (!std::string_view("GGUF").starts_with(start.substr(0, 4))) {
    const char* hint = advice_for_other_file(start);
    throw InputError(fmt("{} is not a GGUF file: {}", printable(name), hint));
  }
  in.skip(4);
  const auto version = in.read<uint32_t>();
  if (version == 2 || version == 3) return;
  throw InputError(fmt("{} is {}; muster reads little-endian files of versions 2 and 3", printable(name),
                       version == 3U << 24 ? "big-endian" : fmt("of GGUF version {}", version)));
}

/// Adds the length of the header to `spent`.
Gguf read_part(const std::string& name, const Fetch& fetch, uint64_t& spent) {
  GgufCursor in(name, fetch, spent);
  read_magic(in, name);
  const auto tensors = in.read<uint64_t>();
  const auto keys = in.read<uint64_t>();
  if (tensors > most_tensors || keys > most_keys) {
    in.refuse(fmt("the header is not valid: it claims {} tensors and {} keys, and the limits are {} and {}",
                  tensors, keys, most_tensors, most_keys));
  }
  Gguf part{.path = name};
  for (uint64_t i = 0; i < keys; ++i) read_key(in, part);
  in.expect(tensors, 24, "tensors");
  std::vector<double> offsets;
  while (offsets.size() < tensors) offsets.push_back(read_tensor(in, part.tensors.emplace_back()));
  spent += in.position();

  const double alignment = part.number("general.alignment").value_or(32);
  const bool in_range = alignment >= 1 && alignment <= 0x1p30;
  if (!in_range || !std::has_single_bit(static_cast<uint32_t>(alignment)))
    in.refuse("the header is not valid: general.alignment is not a power of two");
  const double data_bytes = static_cast<double>(in.file_size()) -
                            (std::ceil(static_cast<double>(in.position()) / alignment) * alignment);
  std::vector<double> in_order = offsets;
  std::ranges::sort(in_order);
  bool whole = true;
  for (size_t i = 0; i < offsets.size(); ++i) {
    Tensor& tensor = part.tensors[i];
    if (tensor.type == nullptr) {
      const auto next = std::ranges::upper_bound(in_order, offsets[i]);
      const double room = (next == in_order.end() ? data_bytes : *next) - offsets[i];
      // Where nothing shows its end, no packed type takes more than 16 bits an element.
      tensor.bytes = room > 0 ? std::min(room, 8 * tensor.elements) : 2 * tensor.elements;
    }
    whole = whole && offsets[i] + tensor.bytes <= data_bytes;
  }
  if (!whole) part.incomplete.push_back(name);
  return part;
}

/// The name of a part, from 1, given that of any other.
std::string name_of_part(std::string name, size_t part, size_t parts) {
  const size_t mark = name.rfind(fmt("-of-{:05}.gguf", parts));
  if (mark == std::string::npos || mark < 5) {
    throw InputError(
        fmt("{} is one of {} parts, which llama.cpp finds by name: call them NAME-00001-of-{:05}.gguf "
            "and so on",
            printable(name), parts, parts));
  }
  return name.replace(mark - 5, 5, fmt("{:05}", part));
}

Gguf join_parts(const std::string& name, size_t parts, const Fetch& fetch) {
  Gguf whole;
  uint64_t spent = 0;
  for (size_t index = 0; index < parts; ++index) {
    Gguf part = read_part(name_of_part(name, index + 1, parts), fetch, spent);
    if (part.number("split.no") != index || part.number("split.count") != parts)
      throw InputError(
          fmt("{} is not part {} of {}; download it again", printable(part.path), index + 1, parts));
    if (index == 0) {
      whole = std::move(part);
      continue;
    }
    std::ranges::move(part.tensors, std::back_inserter(whole.tensors));
    std::ranges::move(part.incomplete, std::back_inserter(whole.incomplete));
    if (whole.tensors.size() > most_tensors)
      throw InputError(
          fmt("{} is not valid: its parts list more than {} tensors", printable(name), most_tensors));
  }
  if (const auto declared = whole.number("split.tensors.count");
      declared && declared != whole.tensors.size()) {
    throw InputError(fmt("the parts of {} hold {} tensors, and should hold {}; are they of one download?",
                         printable(name), whole.tensors.size(), *declared));
  }
  return whole;
}

}  // namespace

std::optional<size_t> Tensor::layer() const {
  if (!name.starts_with("blk.")) return std::nullopt;
  return parse_integer(before(after(name, "."), "."));
}

std::optional<double> Gguf::number(std::string_view key) const {
  const auto found = numbers.find(key);
  return found == numbers.end() || found->second.empty() ? std::nullopt : std::optional(found->second[0]);
}

std::string Gguf::text(std::string_view key) const {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

Piece fetch_from_disk(const std::string& name, uint64_t offset, size_t size) {
  const Fd file(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    throw InputError(SystemError{errno, printable(name)}.message());
  if (!S_ISREG(status.st_mode))
    throw InputError(fmt("{} is not a file; name the .gguf file", printable(name)));
  note_input(file.get());
  Piece piece{.file_size = static_cast<uint64_t>(status.st_size)};
  piece.bytes.resize(std::min<uint64_t>(size, piece.file_size - std::min(offset, piece.file_size)));
  const ssize_t got = pread(file.get(), piece.bytes.data(), piece.bytes.size(), static_cast<off_t>(offset));
  if (got < 0) throw InputError(SystemError{errno, printable(name)}.message());
  piece.bytes.resize(static_cast<size_t>(got));
  return piece;
}

Gguf read_gguf(const std::string& name, const Fetch& fetch) {
  uint64_t spent = 0;
  Gguf gguf = read_part(name, fetch, spent);
  const double parts = gguf.number("split.count").value_or(1);
  if (const bool in_range = parts >= 0 && parts <= most_parts; !in_range)
    throw InputError(fmt("{} is not valid: it claims to be one of {} parts", printable(name), parts));
  if (parts >= 2) gguf = join_parts(name, static_cast<size_t>(parts), fetch);
  std::set<std::string_view> names;
  for (const Tensor& tensor : gguf.tensors) {
    if (!names.insert(tensor.name).second)
      throw InputError(
          fmt("{} is damaged: it lists '{}' twice", printable(name), printable(tensor.name, 80)));
  }
  return gguf;
}

}  // namespace muster::llm
