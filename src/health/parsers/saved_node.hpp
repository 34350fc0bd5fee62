// The nodes of a saved run. They are nearly all of its bytes, so they are parsed one at a time, by simdjson.
#pragma once

#include <memory>
#include <string>

#include "model/run.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {

/// The value that a saved run spells as `text` in the field `field`.
template <typename Enum>
Enum saved_name(std::string_view text, std::string_view field, std::optional<Enum> fallback = std::nullopt) {
  if (const auto value = text.empty() ? fallback : parse_enum<Enum>(text)) return *value;
  throw InputError(fmt("'{}' is no {}{}", printable(text), field, suggestion(text, all_names<Enum>())));
}

class SavedNodeReader {
 public:
  SavedNodeReader();
  SavedNodeReader(const SavedNodeReader&) = delete;
  SavedNodeReader& operator=(const SavedNodeReader&) = delete;
  ~SavedNodeReader();

  /// Throws InputError, which names the node by its `position` in the run.
  Node read(const std::string& json, size_t position);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace muster::health
