#include "workflows/data/tokenizer/json_part.hpp"

namespace muster::data {
namespace {

constexpr std::array<std::pair<std::string_view, Pattern>, 5> known_patterns{{
    {R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)", Pattern::gpt2},
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     Pattern::llama3},
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     Pattern::qwen2},
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|)"
     R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     Pattern::qwen3_5},
    {R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
     R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
     R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     Pattern::o200k},
}};

/// The steps of a Sequence, whose list is under `key`; or the one step; or none.
std::vector<JsonPart> flatten(const JsonPart& step, std::string_view key) {
  if (!step) return {};
  if (step["type"].text() != "Sequence") return {step};
  std::vector<JsonPart> steps;
  for (const JsonPart& inner : step[key].items())
    std::ranges::copy(flatten(inner, key), std::back_inserter(steps));
  return steps;
}

Pattern pattern_of_split(const JsonPart& split) {
  // Keeping only the matches is the same as isolating them, since these patterns match everything.
  const bool inverted = split["invert"].flag();
  if (split["behavior"].text() != (inverted ? "Removed" : "Isolated"))
    split.refuse(fmt("Split with the behavior '{}'", split["behavior"].text()));
  const std::string_view regex = split["pattern"]["Regex"].text();
  for (const auto& [known, pattern] : known_patterns) {
    if (regex == known) return pattern;
  }
  split.refuse(fmt("the Split pattern '{}{}'", regex, split["pattern"]["String"].text()));
}

/// "Split + ByteLevel".
std::string chain_of(const std::vector<JsonPart>& steps) {
  Strings types;
  for (const JsonPart& step : steps) types.emplace_back(step["type"].text());
  return join(types, " + ");
}

Pattern read_pattern(const JsonPart& file) {
  const std::vector<JsonPart> steps = flatten(file["pre_tokenizer"], "pretokenizers");
  const std::string chain = chain_of(steps);
  if (chain != "ByteLevel" && chain != "Digits + ByteLevel" && chain != "Split + ByteLevel")
    file.refuse(steps.empty() ? "a tokenizer with no pre_tokenizer" : "the pre_tokenizer " + chain);
  if (steps.back()["add_prefix_space"].flag()) file.refuse("add_prefix_space");
  const bool splits = chain.starts_with("Split");
  if (steps.back()["use_regex"].flag(true) == splits) file.refuse(fmt("{} with use_regex {}", chain, splits));
  if (splits) return pattern_of_split(steps.front());
  if (steps.size() == 1) return Pattern::gpt2;
  if (!steps.front()["individual_digits"].flag()) file.refuse("Digits without individual_digits");
  return Pattern::smollm2;
}

void read_byte_level_steps(const JsonPart& file, Tokenizer& tokenizer) {
  for (const JsonPart& step : flatten(file["normalizer"], "normalizers")) {
    if (step["type"].text() != "NFC") file.refuse(fmt("the normalizer {}", step["type"].text()));
    tokenizer.nfc = true;
  }
  tokenizer.pattern = read_pattern(file);
}

Metaspace read_metaspace(const JsonPart& step) {
  if (step["replacement"].text() != space_mark) step.refuse("Metaspace with a replacement other than U+2581");
  Metaspace metaspace{.split = step["split"].flag(true)};
  const std::string_view scheme = step["prepend_scheme"].text();
  if (scheme == "never" || !step["add_prefix_space"].flag(true)) {
    metaspace.prepend = Metaspace::Prepend::never;
  } else if (scheme == "first") {
    metaspace.prepend = Metaspace::Prepend::first;
  } else if (!scheme.empty() && scheme != "always") {
    step.refuse(fmt("the prepend_scheme '{}'", scheme));
  }
  return metaspace;
}

void read_space_normalizer(const std::vector<JsonPart>& steps, Tokenizer& tokenizer) {
  const std::string chain = chain_of(steps);
  if (chain != "Replace" && chain != "Prepend + Replace")
    steps.front().refuse(fmt("byte_fallback with the normalizer {}", chain));
  tokenizer.marks_spaces = true;
  tokenizer.prepends_space = steps.size() == 2;
  if (steps.back()["pattern"]["String"].text() != " " || steps.back()["content"].text() != space_mark)
    steps.back().refuse("a Replace that does more than turn spaces into U+2581");
  if (tokenizer.prepends_space && steps.front()["prepend"].text() != space_mark)
    steps.front().refuse("a Prepend of anything but U+2581");
}

/// Spaces are marked by the normaliser, or else by Metaspace.
void read_piece_steps(const JsonPart& file, Tokenizer& tokenizer) {
  tokenizer.pattern = Pattern::pieces;
  const std::vector<JsonPart> normalizers = flatten(file["normalizer"], "normalizers");
  const std::vector<JsonPart> steps = flatten(file["pre_tokenizer"], "pretokenizers");
  const std::string chain = chain_of(steps);
  if (normalizers.empty()) {
    if (chain != "Metaspace")
      file.refuse("byte_fallback with neither a normalizer nor Metaspace for its spaces");
    tokenizer.metaspace = read_metaspace(steps.front());
    return;
  }
  read_space_normalizer(normalizers, tokenizer);
  // Gemma splits at spaces when none is left.
  const bool idle =
      chain == "Split" && steps[0]["pattern"]["String"].text() == " " && !steps[0]["invert"].flag();
  if (!steps.empty() && !idle)
    file.refuse(fmt("byte_fallback with a normalizer and the pre_tokenizer {}", chain));
}

void read_template(const JsonPart& processor, Tokenizer& tokenizer) {
  size_t texts = 0;
  for (const JsonPart& piece : processor["single"].items()) {
    if (piece["Sequence"]) ++texts;
    if (!piece["SpecialToken"]) continue;
    for (const JsonPart& id : processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"].items())
      (texts == 0 ? tokenizer.prefix : tokenizer.suffix).push_back(id.id());
  }
  if (texts != 1) processor.refuse("a template that does not hold the text once");
}

}  // namespace

void read_steps(const JsonPart& file, Tokenizer& tokenizer) {
  for (const char* const feature : {"truncation", "padding"}) {
    if (file[feature]) file.refuse(feature);
  }
  if (file["model"]["byte_fallback"].flag()) {
    read_piece_steps(file, tokenizer);
  } else {
    read_byte_level_steps(file, tokenizer);
  }
  size_t templates = 0;
  for (const JsonPart& step : flatten(file["post_processor"], "processors")) {
    const std::string_view type = step["type"].text();
    if (type == "ByteLevel") continue;
    if (type != "TemplateProcessing") file.refuse(fmt("the post_processor {}", type));
    if (++templates > 1) file.refuse("a second TemplateProcessing");
    read_template(step, tokenizer);
  }
}

}  // namespace muster::data
