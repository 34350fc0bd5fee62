// A BPE tokenizer, as Hugging Face's files describe it. It does not change once it is loaded.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "workflows/data/tokenizer/added_tokens.hpp"
#include "workflows/data/tokenizer/merges.hpp"
#include "workflows/data/tokenizer/pieces.hpp"
#include "workflows/data/tokenizer/splitter.hpp"

namespace muster::data {

using Ids = std::vector<uint32_t>;

/// The pre-tokenizer that turns spaces into U+2581.
struct Metaspace {
  /// Which of the stretches between added tokens get a space in front.
  enum class Prepend : uint8_t { never, first, always };

  Prepend prepend = Prepend::always;
  /// Whether each space starts a word.
  bool split = true;
};

struct Tokenizer {
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  /// The absolute path that it was loaded from, and a digest of its files.
  std::string path;
  uint64_t digest = 0;

  /// Added tokens are looked for before the text is normalised, or after.
  AddedTokens raw_tokens;
  AddedTokens normalized_tokens;
  /// The normaliser applies NFC, or else may put U+2581 in front of the text and in place of its spaces.
  bool nfc = false;
  bool prepends_space = false;
  bool marks_spaces = false;
  std::optional<Metaspace> metaspace;
  Pattern pattern = Pattern::gpt2;
  /// With the pattern `pieces`. Without it, the merges start from bytes.
  std::optional<PieceAlphabet> pieces;
  Merges merges;
  /// Words that skip the merges. Empty unless the model has `ignore_merges`.
  std::unordered_map<std::string, uint32_t, Hash, std::equal_to<>> whole_words;
  /// What the post-processor puts around each text.
  Ids prefix;
  Ids suffix;
  /// The text of the `eos_token`, which is Megatron's end of document; empty if the files do not say.
  std::string end_token;
  /// The bytes of each id.
  std::vector<std::string> texts;

  size_t size() const { return texts.size(); }
  /// Bytes in an id, by Megatron's rule.
  size_t id_width() const { return size() < 65500 ? 2 : 4; }
};

/// Reads a tokenizer.json, or a folder with that or with vocab.json and merges.txt. Throws InputError, naming
/// the feature, for whatever it could not reproduce exactly.
Tokenizer load_tokenizer(const std::string& path);

}  // namespace muster::data
