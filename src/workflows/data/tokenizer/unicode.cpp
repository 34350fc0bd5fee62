#include "workflows/data/tokenizer/unicode.hpp"

#include <array>

#include "util/text.hpp"
#include "workflows/data/embedded.hpp"
#include "workflows/data/tokenizer/lanes.hpp"

namespace muster::data {
namespace {

// Hangul syllables are composed by arithmetic, from a leading consonant, a vowel and perhaps a trailing
// consonant.
constexpr char32_t first_syllable = 0xac00;
constexpr char32_t first_lead = 0x1100;
constexpr char32_t first_vowel = 0x1161;
constexpr char32_t no_trail = 0x11a7;
constexpr char32_t leads = 19;
constexpr char32_t vowels = 21;
constexpr char32_t trails = 28;

uint64_t pair_of(char32_t base, char32_t mark) { return uint64_t{base} << 32 | mark; }

void append_character(char32_t code, ByteBuffer& out) {
  size_t length = 1;
  for (const uint32_t first_of_longer : {0x80U, 0x800U, 0x10000U}) length += code >= first_of_longer ? 1 : 0;
  char* const bytes = out.room(length);
  for (size_t i = length - 1; i > 0; --i, code >>= 6) bytes[i] = static_cast<char>(0x80 | (code & 0x3f));
  bytes[0] = static_cast<char>(length == 1 ? code : code | (0xff00U >> length));
  out.resize(out.size() + length);
}

}  // namespace

const Unicode& Unicode::tables() {
  static const Unicode unicode;
  return unicode;
}

Unicode::Unicode() : properties_(0x110000) {
  for (const std::string_view line : split(embedded_content(data_files(), "unicode.txt"), '\n')) {
    if (line.starts_with('#')) continue;
    for (const std::string_view item : words(after(line, " "))) {
      const auto number = [](std::string_view text) {
        return static_cast<char32_t>(parse_integer(before(text, ":"), 16).value_or(0));
      };
      const std::string_view rest = after(item, ":");
      add(before(line, " "), number(item), number(rest), number(after(rest, ":")));
    }
  }
  for (char32_t vowel = 0; vowel < vowels; ++vowel) properties_[first_vowel + vowel] |= unstable_bit;
  for (char32_t trail = 1; trail < trails; ++trail) properties_[no_trail + trail] |= unstable_bit;
}

void Unicode::add(std::string_view table, char32_t code, char32_t second, char32_t third) {
  constexpr std::array<std::string_view, categories> names{"",       "letter",       "mark",
                                                           "number", "newer-number", "space"};
  if (const auto* const name = std::ranges::find(names, table); name != names.end()) {
    for (char32_t each = code; each <= second; ++each)
      properties_[each] |= static_cast<uint8_t>(name - names.begin());
    return;
  }
  if (table == "upper" || table == "lower") {
    for (char32_t each = code; each <= second; ++each)
      properties_[each] |= table == "upper" ? upper_bit : lower_bit;
    return;
  }
  if (table == "combining") {
    combining_classes_[code] = static_cast<uint8_t>(second);
  } else {
    parts_[code] = {second, third};
  }
  if (table == "composes") composites_[pair_of(second, third)] = code;
  properties_[table == "composes" ? third : code] |= unstable_bit;
}

size_t Unicode::first_unstable(std::string_view text) const {
  for (size_t base = 0; base < text.size(); base += sizeof(Lanes)) {
    // Nothing below U+0300, whose first byte is CC, is unstable.
    uint64_t candidates = top_bits(between(load<Lanes>(text.data() + base), 0xcc, 0xf4));
    for (; candidates != 0; candidates &= candidates - 1) {
      const size_t at = base + static_cast<size_t>(std::countr_zero(candidates));
      if (at < text.size() && unstable(decode_character(&text[at]).code)) return at;
    }
  }
  return text.size();
}

void Unicode::decompose(char32_t code, std::vector<Marked>& into) const {
  if (const auto parts = parts_.find(code); parts != parts_.end()) {
    decompose(parts->second.first, into);
    if (parts->second.second != 0) decompose(parts->second.second, into);
    return;
  }
  const auto found = combining_classes_.find(code);
  into.push_back({code, found == combining_classes_.end() ? uint8_t{0} : found->second});
}

char32_t Unicode::composite(char32_t first, char32_t second) const {
  if (first - first_lead < leads && second - first_vowel < vowels)
    return first_syllable + (((first - first_lead) * vowels + (second - first_vowel)) * trails);
  const char32_t syllable = first - first_syllable;
  if (syllable < leads * vowels * trails && syllable % trails == 0 && second - no_trail - 1 < trails - 1)
    return first + (second - no_trail);
  const auto found = composites_.find(pair_of(first, second));
  return found == composites_.end() ? 0 : found->second;
}

void Unicode::compose(std::vector<Marked>& run) const {
  const auto is_starter = [](const Marked& each) { return each.combining_class == 0; };
  for (auto marks = run.begin(); marks != run.end();) {
    marks = std::find_if_not(marks, run.end(), is_starter);
    const auto end = std::find_if(marks, run.end(), is_starter);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, &Marked::combining_class);
    marks = end;
  }
  Marked* starter = nullptr;
  size_t kept = 0;
  for (const Marked next : run) {
    const bool reaches = starter != nullptr &&
                         (starter == &run[kept - 1] || run[kept - 1].combining_class < next.combining_class);
    if (const char32_t joined = reaches ? composite(starter->code, next.code) : 0; joined != 0) {
      starter->code = joined;
      continue;
    }
    run[kept] = next;
    if (is_starter(next)) starter = &run[kept];
    ++kept;
  }
  run.resize(kept);
}

void Unicode::append_nfc(std::string_view text, ByteBuffer& out) const {
  std::vector<Marked> run;
  for (size_t first = first_unstable(text); first < text.size(); first = first_unstable(text)) {
    // What changes lies between the stable character before it and the next stable one.
    size_t at = first > 0 ? first - 1 : 0;
    while (at > 0 && is_continuation(text[at])) --at;
    out.append(text.substr(0, at));
    run.clear();
    while (at < text.size()) {
      const Character next = decode_character(&text[at]);
      if (at > first && !unstable(next.code)) break;
      decompose(next.code, run);
      at += next.length;
    }
    compose(run);
    for (const Marked& each : run) append_character(each.code, out);
    text.remove_prefix(at);
  }
  out.append(text);
}

}  // namespace muster::data
