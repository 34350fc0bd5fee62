#include "workflows/data/tokenizer/scanner.hpp"

#include "util/text.hpp"

namespace muster::data {
namespace {

// The classes of o200k's pattern. A letter without case counts as upper and as lower; a combining mark counts
// as both and as a sign.
constexpr unsigned upper_class = 1;
constexpr unsigned lower_class = 2;
constexpr unsigned digit_class = 4;
constexpr unsigned sign_class = 8;
constexpr unsigned gap_class = 16;
constexpr unsigned newline_class = 32;
constexpr unsigned slash_class = 64;
constexpr unsigned letter_classes = upper_class | lower_class;

}  // namespace

WordScanner::WordScanner(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  for (char32_t code = 0; code < ascii_classes_.size(); ++code)
    ascii_classes_[code] = static_cast<uint8_t>(classes_of(code));
}

std::span<const uint64_t> WordScanner::split(std::string_view text, std::span<const TextPiece> added) {
  starts_.assign((text.size() / 64) + 1, 0);
  // What a giant document took is given back.
  if (starts_.capacity() > starts_.size() + (size_t{1} << 17)) starts_.shrink_to_fit();
  size_t begin = 0;
  for (const TextPiece& span : added) {
    cut_stretch(text.substr(0, span.begin), begin);
    set_start(span.begin);
    begin = span.end;
  }
  cut_stretch(text, begin);
  set_start(text.size());
  return starts_;
}

void WordScanner::cut_stretch(std::string_view text, size_t begin) {
  text_ = text;
  if (tokenizer_.pieces) return cut_pieces(begin);
  for (size_t at = begin; at < text_.size(); at = o200k_word_end(at)) set_start(at);
}

void WordScanner::cut_pieces(size_t at) {
  const PieceAlphabet& alphabet = *tokenizer_.pieces;
  const bool cuts_at_spaces = tokenizer_.metaspace && tokenizer_.metaspace->split;
  const std::string_view text = text_;
  set_start(at);
  char32_t last = 0;
  while (at < text.size()) {
    const size_t block = at / 64;
    uint64_t bits = 0;
    for (const size_t end = std::min(text.size(), (block + 1) * 64); at < end;) {
      const Character next = decode_character(&text[at]);
      const bool joins = alphabet.may_join(last, next.code) && (!cuts_at_spaces || next.code != ' ');
      bits |= uint64_t{joins ? 0U : 1U} << at % 64;
      last = next.code;
      at += next.length;
    }
    starts_[block] |= bits;
  }
}

unsigned WordScanner::classes_of(char32_t code) const {
  switch (unicode_.category(code)) {
    case Category::letter:
      if (unicode_.is_upper_case(code)) return upper_class;
      return unicode_.is_lower_case(code) ? lower_class : letter_classes;
    case Category::mark:
      return letter_classes | sign_class;
    case Category::number:
      return digit_class;
    case Category::space:
      return code == '\r' || code == '\n' ? newline_class : gap_class;
    default:
      return code == '/' ? sign_class | slash_class : sign_class;
  }
}

inline WordScanner::Classed WordScanner::classed(size_t at) const {
  if (at >= text_.size()) return {0, 0};
  if (const auto byte = static_cast<uint8_t>(text_[at]); byte < 0x80) return {ascii_classes_[byte], 1};
  const Character next = decode_character(&text_[at]);
  return {classes_of(next.code), next.length};
}

inline size_t WordScanner::run_end(size_t at, unsigned classes) const {
  for (Classed next = classed(at); (next.classes & classes) != 0; next = classed(at)) at += next.length;
  return at;
}

// With UPPER for [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}] and LOWER for [\p{Ll}\p{Lm}\p{Lo}\p{M}]:
// [^\r\n\p{L}\p{N}]?UPPER*LOWER+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?UPPER+LOWER*(?i:the same)?|
// \p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+
size_t WordScanner::o200k_word_end(size_t at) const {
  const Classed first = classed(at);
  if ((first.classes & letter_classes) != 0) return contraction_end(letters_end(at));
  size_t end = at + first.length;
  if (first.classes == digit_class) {
    for (int digits = 1; digits < 3 && classed(end).classes == digit_class; ++digits)
      end += classed(end).length;
    return end;
  }
  const unsigned second = classed(end).classes;
  if (first.classes != newline_class && (second & letter_classes) != 0)
    return contraction_end(letters_end(end));
  if ((first.classes & sign_class) != 0 || (text_[at] == ' ' && (second & sign_class) != 0))
    return run_end(run_end(end, sign_class), newline_class | slash_class);
  return spaces_end(at);
}

/// With no lower letter after the upper ones, the pattern steps back to the last that counts as both, if any.
size_t WordScanner::letters_end(size_t at) const {
  size_t after_both = 0;
  Classed next = classed(at);
  for (; (next.classes & upper_class) != 0; next = classed(at)) {
    at += next.length;
    if ((next.classes & lower_class) != 0) after_both = at;
  }
  if (next.classes == lower_class) return run_end(at + next.length, lower_class);
  return after_both != 0 ? after_both : at;
}

size_t WordScanner::contraction_end(size_t at) const {
  if (at == text_.size() || text_[at] != '\'') return at;
  const std::string letters = lower(text_.substr(at + 1, 2));
  // The long s, U+017F, folds to "s".
  for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d", "\u017f"}) {
    if (letters.starts_with(ending)) return at + 1 + ending.size();
  }
  return at;
}

/// White space is cut after its last newline, or else before the last space that precedes a word.
size_t WordScanner::spaces_end(size_t at) const {
  const size_t begin = at;
  size_t after_newline = 0;
  size_t last = at;
  for (Classed next = classed(at); (next.classes & (gap_class | newline_class)) != 0; next = classed(at)) {
    last = at;
    at += next.length;
    if (next.classes == newline_class) after_newline = at;
  }
  if (after_newline != 0) return after_newline;
  return at == text_.size() || last == begin ? at : last;
}

}  // namespace muster::data
