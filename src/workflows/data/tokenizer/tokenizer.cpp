#include <deque>
#include <unordered_set>

#include "util/files.hpp"
#include "workflows/data/files.hpp"
#include "workflows/data/tokenizer/json_part.hpp"
#include "workflows/data/tokenizer/normalizer.hpp"

namespace muster::data {
namespace {

/// The vocabulary spells each byte as a visible character: itself where Latin-1 has one, else one from
/// U+0100.
struct Alphabet {
  Alphabet() {
    bytes.fill(-1);
    for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      bytes[static_cast<size_t>(visible ? byte : spare++)] = byte;
    }
  }

  /// None if it holds another character, as an added token may.
  std::optional<std::string> decode(std::string_view token) const {
    std::string text;
    while (!token.empty()) {
      const Character next = decode_character(token.data());
      if (next.code >= bytes.size() || bytes[next.code] < 0) return std::nullopt;
      text += static_cast<char>(bytes[next.code]);
      token.remove_prefix(next.length);
    }
    return text;
  }

  std::array<int, 0x144> bytes{};
};

/// `transformers` writes "no limit" as 10^30 in full, and simdjson refuses an integer beyond 64 bits.
std::string with_huge_integers_as_floats(std::string_view json) {
  constexpr size_t safe_digits = 18;
  std::string result;
  bool in_string = false;
  for (size_t at = 0, end = 0; at < json.size(); at = end) {
    end = at + (in_string && json[at] == '\\' ? 2 : 1);
    if (json[at] == '"') in_string = !in_string;
    const bool is_number = !in_string && is_digit(json[at]);
    if (is_number) end = std::min(json.find_first_not_of("0123456789.eE+-", at), json.size());
    const std::string_view piece = json.substr(at, end - at);
    result += piece;
    if (is_number && piece.size() > safe_digits && std::ranges::all_of(piece, is_digit)) result += ".0";
  }
  return result;
}

class Loader {
 public:
  Tokenizer load(const std::string& path) {
    tokenizer_.path = absolute(path);
    const Path folder = is_folder(path) ? Path(path) : Path(path).parent();
    const JsonPart config = parse_if_present(folder / "tokenizer_config.json");
    const Path whole = is_folder(path) ? folder / "tokenizer.json" : Path(path);
    if (whole.exists() && whole.name() != "vocab.json") {
      read_whole(parse(whole));
    } else if ((folder / "vocab.json").exists() && (folder / "merges.txt").exists()) {
      read_pair(folder, config);
    } else {
      throw InputError(fmt("{} holds neither tokenizer.json nor vocab.json and merges.txt{}", path,
                           (folder / "tokenizer.model").exists()
                               ? "; save its tokenizer.model as a tokenizer.json with `transformers`"
                               : ""));
    }
    read_config(config, parse_if_present(folder / "special_tokens_map.json"));
    for (const Ids* ids : {&tokenizer_.prefix, &tokenizer_.suffix}) {
      if (std::ranges::any_of(*ids, [&](uint32_t id) { return id >= tokenizer_.size(); }))
        throw InputError(path + ": the post_processor adds an id that is not in the vocabulary");
    }
    return std::move(tokenizer_);
  }

 private:
  std::string_view read(const Path& file) {
    auto content = read_file(file.str(), size_t{256} << 20);
    if (!content && content.error().code == EFBIG)
      throw InputError(printable(file.str()) + " is larger than 256 MiB, the limit for a tokenizer");
    if (!content) throw InputError("cannot read the tokenizer: " + content.error().message());
    tokenizer_.digest = digest_of(*content, tokenizer_.digest);
    return without_bom(kept_.emplace_back(std::move(*content)));
  }

  JsonPart parse(const Path& file) {
    const std::string_view content = read(file);
    simdjson::dom::parser& parser = parsers_.emplace_back();
    auto root = parser.parse(content.data(), content.size());
    if (root.error() != simdjson::SUCCESS) {
      const std::string mended = with_huge_integers_as_floats(content);
      root = parser.parse(mended);
    }
    if (root.error() != simdjson::SUCCESS)
      throw InputError(fmt("{} is not JSON: {}", file.str(), simdjson::error_message(root.error())));
    return {root.value_unsafe(), kept_.emplace_back(file.str())};
  }

  JsonPart parse_if_present(const Path& file) { return file.exists() ? parse(file) : JsonPart({}, ""); }

  void read_whole(const JsonPart& file) {
    const JsonPart model = file["model"];
    if (!model) file.fail("this is not a tokenizer.json: it has no \"model\"");
    if (model["type"] ? model["type"].text() != "BPE" : !model["merges"])
      file.refuse(fmt("the model {}", model["type"] ? model["type"].text() : "without merges"));
    if (model["dropout"].number() != 0) file.refuse("dropout");
    for (const char* const feature : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!model[feature].text().empty()) file.refuse(feature);
    }
    read_steps(file, tokenizer_);
    if (tokenizer_.pattern == Pattern::pieces) {
      read_pieces(model);
    } else {
      read_vocabulary(model["vocab"], model["ignore_merges"].flag());
      if (model["unk_token"] && std::ranges::count(byte_ids_, Merges::none) > 0)
        file.refuse("an unk_token for bytes that have no token");
    }
    read_merges(model["merges"]);
    for (const JsonPart& token : file["added_tokens"].items()) add_token(token, token["id"].id());
  }

  void read_merges(const JsonPart& merges) {
    for (const JsonPart& merge : merges.items()) {
      const std::vector<JsonPart> pair = merge.items();
      const std::string_view left = pair.size() == 2 ? pair[0].text() : before(merge.text(), " ");
      const std::string_view right = pair.size() == 2 ? pair[1].text() : after(merge.text(), " ");
      if (!add_rule(left, right))
        merges.fail(fmt("merge {} does not join two tokens of the vocabulary", rules_.size() + 1));
      if (!tokenizer_.pieces) continue;
      if (fallback_byte(left) || fallback_byte(right)) merges.refuse("a merge of byte_fallback's tokens");
      tokenizer_.pieces->add_merge(left, right);
    }
    tokenizer_.merges = Merges(byte_ids_, rules_);
  }

  void read_pair(const Path& folder, const JsonPart& config) {
    // These two files do not say how text is split. Only the class does.
    const std::string_view kind = before(config["tokenizer_class"].text(), "Tokenizer");
    if (!kind.empty() && kind != "GPT2" && kind != "GPTNeoX" && kind != "Qwen2")
      config.refuse(fmt("the class {} without a tokenizer.json", config["tokenizer_class"].text()));
    tokenizer_.nfc = kind == "GPTNeoX" || kind == "Qwen2";
    tokenizer_.pattern = kind == "Qwen2" ? Pattern::qwen2 : Pattern::gpt2;
    const JsonPart vocabulary = parse(folder / "vocab.json");
    read_vocabulary(vocabulary, false);
    if (byte_ids_[' '] == Merges::none) vocabulary.refuse("a vocabulary that is not byte-level");
    size_t number = 0;
    for (std::string_view line : split(read(folder / "merges.txt"), '\n')) {
      ++number;
      line = trim(line);
      if (line.empty() || line.starts_with("#version") || add_rule(before(line, " "), after(line, " ")))
        continue;
      throw InputError(
          fmt("{}:{}: these are not two tokens of vocab.json", (folder / "merges.txt").str(), number));
    }
    tokenizer_.merges = Merges(byte_ids_, rules_);
    for (const auto& [content, id] : parse_if_present(folder / "added_tokens.json").members()) {
      if (!config["added_tokens_decoder"]) add_content(content, id.id(), true, id);
    }
  }

  std::vector<std::pair<std::string_view, uint32_t>> read_ids(const JsonPart& vocabulary) {
    const auto members = vocabulary.members();
    if (members.empty()) vocabulary.fail("the vocabulary is empty");
    byte_ids_.fill(Merges::none);
    ids_.reserve(members.size());
    tokenizer_.texts.resize(members.size());
    std::vector<std::pair<std::string_view, uint32_t>> tokens;
    for (const auto& [token, value] : members) {
      const uint32_t id = value.id();
      if (id >= members.size()) vocabulary.refuse("a vocabulary with gaps in its ids");
      ids_[token] = id;
      tokens.emplace_back(token, id);
    }
    return tokens;
  }

  void read_pieces(const JsonPart& model) {
    if (model["ignore_merges"].flag()) model.refuse("byte_fallback with ignore_merges");
    PieceAlphabet& alphabet = tokenizer_.pieces.emplace();
    for (const auto& [token, id] : read_ids(model["vocab"])) {
      if (!tokenizer_.texts[id].empty()) model.refuse(fmt("byte_fallback with two tokens of the id {}", id));
      alphabet.add_token(token, id);
      tokenizer_.texts[id] = text_of_piece(token);
    }
    if (!alphabet.is_complete()) model.refuse("byte_fallback without a token for each byte and for U+2581");
  }

  void read_vocabulary(const JsonPart& vocabulary, bool ignore_merges) {
    const Alphabet alphabet;
    for (const auto& [token, id] : read_ids(vocabulary)) {
      const auto bytes = alphabet.decode(token);
      tokenizer_.texts[id] = bytes ? *bytes : token;
      if (bytes && bytes->size() == 1) byte_ids_[static_cast<unsigned char>(bytes->front())] = id;
      if (bytes && ignore_merges) tokenizer_.whole_words[*bytes] = id;
    }
  }

  bool add_rule(std::string_view left, std::string_view right) {
    joined_.assign(left).append(right);
    const std::array found{ids_.find(left), ids_.find(right), ids_.find(joined_)};
    if (std::ranges::count(found, ids_.end()) > 0 || rules_.size() >= Merges::most_ids - 1) return false;
    rules_.push_back({found[0]->second, found[1]->second, found[2]->second});
    return true;
  }

  void add_token(const JsonPart& token, std::optional<uint32_t> id) {
    const std::string_view content = token["content"].text();
    for (const char* const feature : {"single_word", "lstrip", "rstrip"}) {
      if (token[feature].flag()) token.refuse(fmt("{} on the added token '{}'", feature, content));
    }
    add_content(content, id, token["normalized"].flag(!token["special"].flag()), token);
  }

  /// A token takes its id from the vocabulary, or else the next one, whatever the file says.
  void add_content(std::string_view content, std::optional<uint32_t> stated, bool normalized,
                   const JsonPart& place) {
    if (content.empty() || !added_.insert(content).second) return;
    const auto [entry, is_new] = ids_.try_emplace(content, tokenizer_.size());
    const uint32_t id = entry->second;
    if (stated && *stated != id)
      place.refuse(fmt("the added token '{}' with the id {}, not {},", content, *stated, id));
    if (is_new) tokenizer_.texts.emplace_back(content);
    ByteBuffer spelling;
    spelling.append(content);
    ByteBuffer composed;
    if (normalized) append_normalized(tokenizer_, spelling.view(), composed);
    (normalized ? tokenizer_.normalized_tokens : tokenizer_.raw_tokens)
        .add(normalized ? composed.view() : content, id);
  }

  /// What `transformers` adds to the tokenizer from the files beside it.
  void read_config(const JsonPart& config, const JsonPart& special_tokens) {
    const auto& metaspace = tokenizer_.metaspace;
    const bool prepends =
        metaspace ? metaspace->prepend != Metaspace::Prepend::never : tokenizer_.prepends_space;
    if (config["add_prefix_space"].flag() && !prepends) config.refuse("add_prefix_space");
    if (config["split_special_tokens"].flag()) config.refuse("split_special_tokens");
    if (config["add_bos_token"].flag() && tokenizer_.prefix.empty())
      config.refuse("add_bos_token without a post_processor that adds it");
    if (config["add_eos_token"].flag() && tokenizer_.suffix.empty())
      config.refuse("add_eos_token without a post_processor that adds it");
    for (const auto& [id, token] : config["added_tokens_decoder"].members())
      add_token(token, parse_integer(id));
    const JsonPart end = config["eos_token"] ? config["eos_token"] : special_tokens["eos_token"];
    std::string_view end_token = end["content"] ? end["content"].text() : end.text();
    if (end_token.empty() && ids_.contains("<|endoftext|>")) end_token = "<|endoftext|>";
    add_content(end_token, std::nullopt, false, config);
    tokenizer_.end_token = end_token;
  }

  Tokenizer tokenizer_;
  /// What the views below point into.
  std::deque<std::string> kept_;
  std::deque<simdjson::dom::parser> parsers_;
  std::unordered_map<std::string_view, uint32_t> ids_;
  std::unordered_set<std::string_view> added_;
  std::array<uint32_t, 256> byte_ids_{};
  std::vector<Merges::Rule> rules_;
  std::string joined_;
};

}  // namespace

Tokenizer load_tokenizer(const std::string& path) { return Loader().load(path); }

}  // namespace muster::data
