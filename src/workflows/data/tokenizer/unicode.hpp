// Unicode as Hugging Face's tokenizers see it, from the tables of unicode.txt.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "workflows/data/buffer.hpp"

namespace muster::data {

/// `newer_number` is a number to the Digits splitter, and unassigned to the regular expressions.
enum class Category : uint8_t { other, letter, mark, number, newer_number, space };
inline constexpr size_t categories = 6;

struct Character {
  char32_t code;
  size_t length;
};

/// The text must be valid UTF-8.
inline Character decode_character(const char* text) {
  const auto byte = [&](size_t index, unsigned mask) -> char32_t {
    return static_cast<unsigned char>(text[index]) & mask;
  };
  const char32_t lead = byte(0, 0xff);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xe0) return {byte(0, 0x1f) << 6 | byte(1, 0x3f), 2};
  if (lead < 0xf0) return {byte(0, 0x0f) << 12 | byte(1, 0x3f) << 6 | byte(2, 0x3f), 3};
  return {byte(0, 0x07) << 18 | byte(1, 0x3f) << 12 | byte(2, 0x3f) << 6 | byte(3, 0x3f), 4};
}

inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

class Unicode {
 public:
  static const Unicode& tables();

  Category category(char32_t code) const { return static_cast<Category>(properties_[code] & category_bits); }

  /// Title case counts as upper case.
  bool is_upper_case(char32_t code) const { return (properties_[code] & upper_bit) != 0; }
  bool is_lower_case(char32_t code) const { return (properties_[code] & lower_bit) != 0; }

  /// Where the first character stands that NFC might change or join to the one before; else the text's size.
  /// The text must be valid UTF-8, and padded like a Buffer.
  size_t first_unstable(std::string_view text) const;
  void append_nfc(std::string_view text, ByteBuffer& out) const;

 private:
  static constexpr uint8_t category_bits = 7;
  static constexpr uint8_t unstable_bit = 8;
  static constexpr uint8_t upper_bit = 16;
  static constexpr uint8_t lower_bit = 32;

  struct Marked {
    char32_t code;
    uint8_t combining_class;
  };

  Unicode();
  void add(std::string_view table, char32_t code, char32_t second, char32_t third);
  bool unstable(char32_t code) const { return (properties_[code] & unstable_bit) != 0; }
  void decompose(char32_t code, std::vector<Marked>& into) const;
  /// Zero if they have no composite.
  char32_t composite(char32_t first, char32_t second) const;
  void compose(std::vector<Marked>& run) const;

  std::vector<uint8_t> properties_;
  std::unordered_map<char32_t, uint8_t> combining_classes_;
  std::unordered_map<char32_t, std::pair<char32_t, char32_t>> parts_;
  std::unordered_map<uint64_t, char32_t> composites_;
};

}  // namespace muster::data
