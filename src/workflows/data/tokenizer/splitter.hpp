// Cuts text into the words that BPE works on. It gives what the tokenizers' regular expressions give, but by
// arithmetic on bit masks, 64 bytes at a time.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "workflows/data/tokenizer/added_tokens.hpp"
#include "workflows/data/tokenizer/unicode.hpp"

namespace muster::data {

/// `smollm2` is `gpt2` with each digit alone. `qwen2` is `llama3` with each digit alone, and `qwen3_5` also
/// counts combining marks as letters. The last two are WordScanner's.
enum class Pattern : uint8_t { gpt2, smollm2, llama3, qwen2, qwen3_5, o200k, pieces };

class Splitter {
 public:
  explicit Splitter(Pattern pattern);

  /// One bit for each byte, set where a word or an added token starts, and one more set at the end. The text
  /// must be valid UTF-8, and padded like a Buffer.
  std::span<const uint64_t> split(std::string_view text, std::span<const TextPiece> added);

 private:
  /// A bit for each of 64 bytes. Every byte of a character is in one of the first four masks, unless it
  /// belongs to an added token: so those end words as the ends of the text do.
  struct Block {
    uint64_t letter, digit, other, space;
    /// U+0020; CR and LF; apostrophes; the bytes of a character after its first.
    uint64_t blank, newline, quote, tail;

    void keep(uint64_t bits);
  };
  using Mask = uint64_t Block::*;

  void classify();
  void classify_wide(Block& block, const Block& before, size_t base, uint64_t wide) const;
  void hide(const TextPiece& span);
  void find_gpt2_starts();
  void find_llama_starts();
  void mend_llama_starts(size_t index);
  void mend_starts(size_t index);
  size_t contraction_length(size_t at);

  Block& block(size_t index) { return blocks_[index + 1]; }
  bool has(Mask mask, size_t at) { return (block(at / 64).*mask >> at % 64 & 1) != 0; }
  void set_start(size_t at) { starts_[at / 64] |= uint64_t{1} << at % 64; }
  void clear_start(size_t at) { starts_[at / 64] &= ~(uint64_t{1} << at % 64); }

  Pattern pattern_;
  bool llama_like_;
  const Unicode& unicode_ = Unicode::tables();
  std::string_view text_;
  size_t count_ = 0;
  /// With an empty one before and after those of the text.
  std::vector<Block> blocks_;
  std::vector<uint64_t> starts_;
};

}  // namespace muster::data
