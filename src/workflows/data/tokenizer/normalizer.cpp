#include "workflows/data/tokenizer/normalizer.hpp"

namespace muster::data {
namespace {

void append_with_spaces_for_marks(std::string_view text, ByteBuffer& out) {
  for (size_t mark = text.find(space_mark); mark != std::string_view::npos; mark = text.find(space_mark)) {
    out.append(text.substr(0, mark));
    out.append(" ");
    text.remove_prefix(mark + space_mark.size());
  }
  out.append(text);
}

/// Unlike the normaliser, Metaspace adds no space to a text that has one.
void append_as_metaspace(const Metaspace& metaspace, std::string_view text, bool is_first, ByteBuffer& out) {
  const bool wanted = metaspace.prepend == Metaspace::Prepend::always ||
                      (metaspace.prepend == Metaspace::Prepend::first && is_first);
  if (wanted && !text.empty() && !text.starts_with(' ') && !text.starts_with(space_mark)) out.append(" ");
  append_with_spaces_for_marks(text, out);
}

}  // namespace

void append_normalized(const Tokenizer& tokenizer, std::string_view text, ByteBuffer& out) {
  if (tokenizer.nfc) return Unicode::tables().append_nfc(text, out);
  if (tokenizer.prepends_space && !text.empty()) out.append(" ");
  if (tokenizer.marks_spaces) return append_with_spaces_for_marks(text, out);
  out.append(text);
}

template <typename Append>
std::string_view Normalizer::rewrite(std::string_view text, const Append& append) {
  rewritten_.clear();
  size_t begin = 0;
  for (TextPiece& span : added_) {
    append(text.substr(begin, span.begin - begin), begin == 0);
    const auto moved = static_cast<uint32_t>(rewritten_.size());
    rewritten_.append(text.substr(span.begin, span.end - span.begin));
    begin = span.end;
    span = {moved, static_cast<uint32_t>(rewritten_.size()), span.id};
  }
  append(text.substr(begin), begin == 0);
  return rewritten_.view();
}

std::string_view Normalizer::prepare(std::string_view text) {
  added_.clear();
  tokenizer_.raw_tokens.find(text.data(), 0, text.size(), added_);
  // A tokenizer has a normaliser or Metaspace, and never both.
  if (tokenizer_.marks_spaces || (tokenizer_.nfc && unicode_.first_unstable(text) < text.size())) {
    text = rewrite(text, [&](std::string_view part, bool /*is_first*/) {
      append_normalized(tokenizer_, part, rewritten_);
    });
  }
  find_normalized_tokens(text);
  if (!tokenizer_.metaspace) return text;
  return rewrite(text, [&](std::string_view part, bool is_first) {
    append_as_metaspace(*tokenizer_.metaspace, part, is_first, rewritten_);
  });
}

void Normalizer::find_normalized_tokens(std::string_view text) {
  raw_added_.swap(added_);
  added_.clear();
  size_t begin = 0;
  for (const TextPiece& span : raw_added_) {
    tokenizer_.normalized_tokens.find(text.data(), begin, span.begin, added_);
    added_.push_back(span);
    begin = span.end;
  }
  tokenizer_.normalized_tokens.find(text.data(), begin, text.size(), added_);
}

bool Normalizer::looks_added(std::string_view word) const {
  if (!tokenizer_.nfc && !tokenizer_.pieces) return false;
  return tokenizer_.raw_tokens.contains(word) || tokenizer_.normalized_tokens.contains(word);
}

}  // namespace muster::data
