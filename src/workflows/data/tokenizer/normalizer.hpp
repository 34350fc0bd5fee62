// The steps before a text is split: added tokens are found, and what lies between them is normalised.
#pragma once

#include "workflows/data/buffer.hpp"
#include "workflows/data/tokenizer/tokenizer.hpp"

namespace muster::data {

/// Appends the text as the tokenizer's normaliser leaves it, but with a space for each U+2581 if that is what
/// it makes of spaces. The text must be padded like a Buffer.
void append_normalized(const Tokenizer& tokenizer, std::string_view text, ByteBuffer& out);

class Normalizer {
 public:
  explicit Normalizer(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  /// The result is good until the next call.
  std::string_view prepare(std::string_view text);
  /// Where the added tokens stand in that result.
  const std::vector<TextPiece>& added() const { return added_; }
  /// Whether this word, found outside the added tokens, is spelled like one of them.
  bool looks_added(std::string_view word) const;

 private:
  /// Copies the text, with what lies between the added tokens written by `append`, and moves their places.
  template <typename Append>
  std::string_view rewrite(std::string_view text, const Append& append);
  void find_normalized_tokens(std::string_view text);

  const Tokenizer& tokenizer_;
  const Unicode& unicode_ = Unicode::tables();
  ByteBuffer rewritten_;
  std::vector<TextPiece> added_;
  std::vector<TextPiece> raw_added_;
};

}  // namespace muster::data
