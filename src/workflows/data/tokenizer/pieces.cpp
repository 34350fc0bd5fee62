#include "workflows/data/tokenizer/pieces.hpp"

#include "util/format.hpp"
#include "util/text.hpp"

namespace muster::data {
namespace {

char32_t unmarked(char32_t code) { return code == U'\u2581' ? U' ' : code; }

}  // namespace

std::optional<uint8_t> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x")) return std::nullopt;
  const auto byte = static_cast<uint8_t>(parse_integer(token.substr(3, 2), 16).value_or(0));
  return token == fmt("<0x{:02X}>", byte) ? std::optional(byte) : std::nullopt;
}

std::string text_of_piece(std::string_view token) {
  if (const auto byte = fallback_byte(token)) return {static_cast<char>(*byte)};
  std::string text;
  for (; contains(token, space_mark); token = after(token, space_mark))
    text.append(before(token, space_mark)) += ' ';
  return text.append(token);
}

PieceAlphabet::PieceAlphabet()
    : character_ids_(0x110000, absent), joined_((ascii_pairs + (size_t{1} << hash_bits)) / 64) {
  byte_ids_.fill(absent);
}

void PieceAlphabet::add_token(std::string_view token, uint32_t id) {
  if (const auto byte = fallback_byte(token)) byte_ids_[*byte] = id;
  // No space is left in a text by the time that it is looked up.
  if (token.empty() || token == " ") return;
  if (const Character first = decode_character(token.data()); first.length == token.size())
    character_ids_[unmarked(first.code)] = id;
}

void PieceAlphabet::add_merge(std::string_view left, std::string_view right) {
  if (left.empty() || right.empty()) return;
  size_t last = left.size() - 1;
  while (is_continuation(left[last])) --last;
  const size_t bit =
      bit_of(unmarked(decode_character(&left[last]).code), unmarked(decode_character(right.data()).code));
  joined_[bit / 64] |= uint64_t{1} << bit % 64;
}

bool PieceAlphabet::is_complete() const {
  for (size_t byte = 0; byte <= 0xf4; ++byte) {
    // Gemma has a token for the tab instead of one for its byte. UTF-8 has no use for C0 and C1.
    const bool needless = byte < 0x80 ? character_ids_[byte] != absent : byte / 2 == 0xc0 / 2;
    if (!needless && byte_ids_[byte] == absent) return false;
  }
  return character_ids_[' '] != absent;
}

void PieceAlphabet::spell(std::string_view word, std::vector<uint32_t>& ids) const {
  ids.clear();
  while (!word.empty()) {
    const Character next = decode_character(word.data());
    if (const uint32_t id = character_ids_[next.code]; id != absent) {
      ids.push_back(id);
    } else {
      for (const char byte : word.substr(0, next.length))
        ids.push_back(byte_ids_[static_cast<uint8_t>(byte)]);
    }
    word.remove_prefix(next.length);
  }
}

}  // namespace muster::data
