// Cuts text into words a character at a time, for the tokenizers whose rules do not suit Splitter's masks.
#pragma once

#include "workflows/data/tokenizer/tokenizer.hpp"

namespace muster::data {

class WordScanner {
 public:
  static bool serves(Pattern pattern) { return pattern == Pattern::o200k || pattern == Pattern::pieces; }

  explicit WordScanner(const Tokenizer& tokenizer);

  /// As Splitter::split().
  std::span<const uint64_t> split(std::string_view text, std::span<const TextPiece> added);

 private:
  /// A character's classes, as bits, and its length. Past the end of the stretch it has no class.
  struct Classed {
    unsigned classes;
    size_t length;
  };

  void cut_stretch(std::string_view text, size_t begin);
  void cut_pieces(size_t at);
  size_t o200k_word_end(size_t at) const;
  size_t letters_end(size_t at) const;
  size_t contraction_end(size_t at) const;
  size_t spaces_end(size_t at) const;
  size_t run_end(size_t at, unsigned classes) const;
  Classed classed(size_t at) const;
  unsigned classes_of(char32_t code) const;

  void set_start(size_t at) { starts_[at / 64] |= uint64_t{1} << at % 64; }

  const Tokenizer& tokenizer_;
  const Unicode& unicode_ = Unicode::tables();
  std::array<uint8_t, 128> ascii_classes_{};
  /// The text up to the end of the stretch between added tokens that is being cut.
  std::string_view text_;
  std::vector<uint64_t> starts_;
};

}  // namespace muster::data
