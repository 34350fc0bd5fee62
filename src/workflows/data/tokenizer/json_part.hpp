// Reading a tokenizer's JSON files, where nearly every member may be absent or null.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <vector>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/text.hpp"
#include "workflows/data/tokenizer/tokenizer.hpp"

namespace muster::data {

/// A value within a file, or the absence of one. The parser and the file's name must outlive it.
class JsonPart {
 public:
  JsonPart(std::optional<simdjson::dom::element> value, std::string_view file) : value_(value), file_(file) {}

  explicit operator bool() const { return value_ && !value_->is_null(); }
  JsonPart operator[](std::string_view key) const {
    const auto found = value_ ? std::optional(value_->at_key(key)) : std::nullopt;
    return {
        found && found->error() == simdjson::SUCCESS ? std::optional(found->value_unsafe()) : std::nullopt,
        file_};
  }

  std::string_view text() const { return as<std::string_view>().value_or(""); }
  bool flag(bool if_absent = false) const { return as<bool>().value_or(if_absent); }
  double number() const { return as<double>().value_or(0); }
  uint32_t id() const {
    const auto id = as<uint64_t>();
    if (!id || *id >= Merges::most_ids - 1)
      fail(fmt("a token's id must be a number below {}", Merges::most_ids - 1));
    return static_cast<uint32_t>(*id);
  }

  std::vector<JsonPart> items() const {
    std::vector<JsonPart> all;
    if (const auto array = as<simdjson::dom::array>()) {
      for (const simdjson::dom::element item : *array) all.emplace_back(item, file_);
    }
    return all;
  }
  std::vector<std::pair<std::string_view, JsonPart>> members() const {
    std::vector<std::pair<std::string_view, JsonPart>> all;
    if (const auto object = as<simdjson::dom::object>()) {
      for (const auto member : *object) all.emplace_back(member.key, JsonPart(member.value, file_));
    }
    return all;
  }

  [[noreturn]] void fail(std::string_view problem) const { throw InputError(fmt("{}: {}", file_, problem)); }
  [[noreturn]] void refuse(std::string_view feature) const {
    fail(fmt(
        "{} is not supported. muster takes byte-level BPE as in GPT-2, GPT-NeoX, Llama 3, Qwen, SmolLM2 and "
        "gpt-oss, and BPE with byte_fallback as in Llama 2, Mistral and Gemma",
        printable(feature)));
  }

 private:
  template <typename T>
  std::optional<T> as() const {
    T result{};
    return value_ && value_->get(result) == simdjson::SUCCESS ? std::optional(result) : std::nullopt;
  }

  std::optional<simdjson::dom::element> value_;
  std::string_view file_;
};

/// Takes the steps around the model from a tokenizer.json: normaliser, splitting and post-processor.
void read_steps(const JsonPart& file, Tokenizer& tokenizer);

}  // namespace muster::data
