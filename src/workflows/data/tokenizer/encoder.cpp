#include "workflows/data/tokenizer/encoder.hpp"

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/text.hpp"
#include "workflows/data/tokenizer/normalizer.hpp"
#include "workflows/data/tokenizer/scanner.hpp"
#include "workflows/data/tokenizer/word_cache.hpp"

namespace muster::data {
namespace {

/// The text is taken in windows of this many 64-byte blocks: first every word's slot is asked for from
/// memory, and then, when they have arrived, they are read.
constexpr size_t window_blocks = 16;
constexpr size_t window_words = window_blocks * 64;

/// std::popcount is a call into libgcc for x86-64's baseline.
size_t count_bits(uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555U;
  bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56;
}

/// Writes the positions of the bits, and rubbish after them: a loop that stopped at the last would be
/// mispredicted for every block.
uint32_t* append_positions(uint64_t bits, uint32_t base, uint32_t* out) {
  uint32_t* const end = out + count_bits(bits);
  const auto write_four = [&] {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i, bits &= bits - 1)
      *out++ = base + static_cast<uint32_t>(__builtin_ctzll(bits | uint64_t{1} << 63));
  };
#pragma GCC unroll 5
  for (int i = 0; i < 5; ++i) write_four();
  while (bits != 0) write_four();
  return end;
}

template <typename Id>
class CachingEncoder final : public Encoder {
 public:
  CachingEncoder(const Tokenizer& tokenizer, size_t slots)
      : tokenizer_(tokenizer),
        normalizer_(tokenizer),
        splitter_(tokenizer.pattern),
        scanner_(tokenizer),
        short_words_(slots),
        long_words_(slots / 4) {}

  void encode(std::string_view text, ByteBuffer& ids) override {
    text_ = normalizer_.prepare(text);
    added_ = normalizer_.added();
    next_added_ = 0;
    const std::span<const uint64_t> starts = WordScanner::serves(tokenizer_.pattern)
                                                 ? scanner_.split(text_, added_)
                                                 : splitter_.split(text_, added_);
    uint32_t* end = bounds_.data();
    for (size_t first = 0; first < starts.size(); first += window_blocks) {
      for (size_t block = first; block < std::min(first + window_blocks, starts.size()); ++block)
        end = append_positions(starts[block], static_cast<uint32_t>(block * 64), end);
      encode_words(static_cast<size_t>(end - bounds_.data()) - 1, ids);
      bounds_[0] = end[-1];
      end = &bounds_[1];
    }
  }

 private:
  using Slot = ShortWords<Id>::Slot;

  void encode_words(size_t count, ByteBuffer& ids) {
    const char* const text = text_.data();
    const auto slot_for = short_words_.locator();
    for (size_t i = 0; i < count; ++i) {
      const ShortWord word = ShortWord::of(text + bounds_[i], bounds_[i + 1] - bounds_[i]);
      Slot* const slot = slot_for(word);
      __builtin_prefetch(slot);
      words_[i] = word;
      slots_[i] = slot;
    }
    char* out = ids.room((bounds_[count] - bounds_[0]) * sizeof(Id));
    for (size_t i = 0; i < count; ++i) {
      const Slot& slot = *slots_[i];
      if (slot.word == words_[i]) [[likely]] {
        out = copy_ids(slot, out);
      } else {
        out = encode_rare_word(i, out);
      }
    }
    ids.resize(static_cast<size_t>(out - ids.data()));
  }

  /// Copies the whole slot's worth: what is too much is overwritten by the next word.
  static char* copy_ids(const Slot& slot, char* out) {
    const size_t count = slot.count;
    std::memcpy(out, reinterpret_cast<const char*>(&slot) + sizeof slot.word, sizeof slot - sizeof slot.word);
    return out + (count * sizeof(Id));
  }

  static char* put(uint32_t id, char* out) {
    const auto narrow = static_cast<Id>(id);
    std::memcpy(out, &narrow, sizeof narrow);
    return out + sizeof narrow;
  }

  [[gnu::noinline]] char* encode_rare_word(size_t index, char* out) {
    if (next_added_ < added_.size() && added_[next_added_].begin == bounds_[index])
      return put(added_[next_added_++].id, out);
    const std::string_view word(text_.data() + bounds_[index], bounds_[index + 1] - bounds_[index]);
    Slot& slot = *slots_[index];
    Slot& neighbour = short_words_.neighbour(slot);
    if (neighbour.word == words_[index]) {
      std::swap(slot, neighbour);
      return copy_ids(slot, out);
    }
    if (word.size() > LongWords::longest) return merge(word, out);
    const bool is_long = word.size() > ShortWord::longest;
    const ShortWord referral = words_[index].as_referral();
    if (is_long || slot.word == referral || neighbour.word == referral) {
      if (const auto known = long_words_.find(word)) return out + known->copy(out, known->size());
    }
    char* const end = merge(word, out);
    const size_t count = static_cast<size_t>(end - out) / sizeof(Id);
    if (is_long || count > Slot::most_ids) long_words_.remember(word, {out, end});
    // Added tokens are only noticed here, so a word that normalising made look like one is not kept.
    if (is_long || normalizer_.looks_added(word)) return end;
    neighbour = slot;
    slot.word = count > Slot::most_ids ? referral : words_[index];
    std::memcpy(slot.ids.data(), out, sizeof slot.ids);
    slot.count = static_cast<Id>(count);
    return end;
  }

  char* merge(std::string_view word, char* out) {
    if (!tokenizer_.whole_words.empty()) {
      const auto whole = tokenizer_.whole_words.find(word);
      if (whole != tokenizer_.whole_words.end()) return put(whole->second, out);
    }
    if (tokenizer_.pieces) {
      tokenizer_.pieces->spell(word, merged_);
      tokenizer_.merges.merge(merged_);
    } else {
      tokenizer_.merges.encode(word, merged_);
    }
    for (const uint32_t id : merged_) out = put(id, out);
    if (merged_.capacity() > size_t{1} << 20) merged_ = Ids();
    return out;
  }

  const Tokenizer& tokenizer_;
  Normalizer normalizer_;
  Splitter splitter_;
  WordScanner scanner_;
  ShortWords<Id> short_words_;
  LongWords long_words_;

  std::string_view text_;
  std::span<const TextPiece> added_;
  size_t next_added_ = 0;
  Ids merged_;
  /// Word `i` of the window runs from bound `i` to the next.
  std::array<uint32_t, window_words + 64> bounds_{};
  std::array<ShortWord, window_words> words_{};
  std::array<Slot*, window_words> slots_{};
};

}  // namespace

std::unique_ptr<Encoder> Encoder::create(const Tokenizer& tokenizer, uint64_t expected_bytes) {
  const size_t slots = std::bit_ceil(std::clamp<uint64_t>(expected_bytes / 64, 1U << 10, 1U << 20));
  if (tokenizer.id_width() == 2) return std::make_unique<CachingEncoder<uint16_t>>(tokenizer, slots);
  return std::make_unique<CachingEncoder<uint32_t>>(tokenizer, slots);
}

Ids encode_text(const Tokenizer& tokenizer, std::string_view text) {
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(utf8_length(rest))) {
    if (utf8_length(rest) == 0) throw InputError(fmt("'{}' is not UTF-8", printable(text)));
  }
  ByteBuffer padded;
  padded.append(text);
  ByteBuffer packed;
  Encoder::create(tokenizer, 0)->encode(padded.view(), packed);
  const size_t width = tokenizer.id_width();
  Ids ids(packed.size() / width);
  for (size_t i = 0; i < ids.size(); ++i) std::memcpy(&ids[i], packed.data() + (i * width), width);
  return ids;
}

}  // namespace muster::data
