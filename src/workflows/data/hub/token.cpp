#include "workflows/data/hub/token.hpp"

#include <algorithm>
#include <ctime>

#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::data {
namespace {

std::string variable_or(const char* name, const std::string& otherwise) {
  const std::string value = environment(name);
  return value.empty() ? otherwise : value;
}

/// `stored_tokens` is an INI file with a section for each token (huggingface_hub 2.8, utils/_auth.py).
std::optional<int64_t> expiry_in(std::string_view stored_tokens, std::string_view token) {
  bool is_its_section = false;
  std::optional<int64_t> expiry;
  for (const std::string_view line : split(without_bom(stored_tokens), '\n')) {
    const std::string_view key = trim(before(line, "="));
    const std::string_view value = trim(after(line, "="));
    if (key.starts_with('[')) {
      if (is_its_section) break;
      expiry.reset();
    }
    if (key == "hf_token") is_its_section = value == token;
    if (key == "expires_at") expiry = parse_integer(value);
  }
  return is_its_section ? expiry : std::nullopt;
}

}  // namespace

bool is_hub_switch_on(const char* name) {
  return contains(Strings{"1", "on", "yes", "true"}, lower(environment(name)));
}

HubToken HubToken::find() {
  if (is_hub_switch_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  const Path cache(variable_or("XDG_CACHE_HOME", environment("HOME") + "/.cache"));
  const Path home(variable_or("HF_HOME", (cache / "huggingface").str()));
  const std::string named = variable_or("HF_TOKEN_PATH", (home / "token").str());
  const Path file(named.starts_with("~/") ? environment("HOME") + named.substr(1) : named);
  const std::string text(
      trim(without_bom(variable_or("HF_TOKEN", variable_or("HUGGING_FACE_HUB_TOKEN", file.text())))));
  if (!std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f; }))
    throw InputError(fmt(
        "the token in HF_TOKEN or {} holds characters that a token cannot have; copy it again", file.str()));
  if (text.empty()) return {};
  return {text, expiry_in((file.parent() / "stored_tokens").text(), text)};
}

bool HubToken::has_expired() const { return expires_at && *expires_at <= std::time(nullptr); }

}  // namespace muster::data
