// The alphabet of a tokenizer in SentencePiece's style, whose merges start from characters instead of bytes.
// It spells a space as U+2581, and a character that it lacks as tokens for its bytes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workflows/data/tokenizer/unicode.hpp"

namespace muster::data {

inline constexpr std::string_view space_mark = "\u2581";

/// The byte that a token such as <0x0A> stands for.
std::optional<uint8_t> fallback_byte(std::string_view token);
/// The bytes that a token stands for.
std::string text_of_piece(std::string_view token);

class PieceAlphabet {
 public:
  PieceAlphabet();

  /// Each takes the vocabulary's spelling.
  void add_token(std::string_view token, uint32_t id);
  void add_merge(std::string_view left, std::string_view right);
  /// Whether every text has ids, so that the unknown token is never needed.
  bool is_complete() const;

  /// Replaces `ids` with those of the word's characters. In the word, a space stands for U+2581.
  void spell(std::string_view word, std::vector<uint32_t>& ids) const;

  /// Such a tokenizer merges over the whole text. But where no merge could join two characters, the text may
  /// be cut into words, whose ids can be cached.
  bool may_join(char32_t left, char32_t right) const {
    const size_t bit = bit_of(left, right);
    return (joined_[bit / 64] >> bit % 64 & 1) != 0;
  }

 private:
  static constexpr uint32_t absent = UINT32_MAX;
  static constexpr size_t ascii_pairs = size_t{128} * 128;
  static constexpr int hash_bits = 21;

  /// Other pairs than ASCII's share bits, which only costs some cuts.
  static size_t bit_of(char32_t left, char32_t right) {
    if ((left | right) < 128) return (left * 128) + right;
    return ascii_pairs + ((uint64_t{left} << 21 | right) * 0x9e3779b97f4a7c15U >> (64 - hash_bits));
  }

  std::vector<uint32_t> character_ids_;
  std::array<uint32_t, 256> byte_ids_{};
  std::vector<uint64_t> joined_;
};

}  // namespace muster::data
