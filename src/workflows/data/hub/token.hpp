// The user's token for the Hub, from where the official client takes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace muster::data {

struct HubToken {
  /// Throws InputError if what it finds cannot be a token.
  static HubToken find();

  /// Empty if there is none.
  std::string text;
  /// In seconds since 1970. A token from `hf auth login` in a browser expires, and only `hf` can renew it.
  std::optional<int64_t> expires_at;

  bool has_expired() const;
  bool is_usable() const { return !text.empty() && !has_expired(); }
};

/// Whether the official client would take this variable for set.
bool is_hub_switch_on(const char* name);

}  // namespace muster::data
