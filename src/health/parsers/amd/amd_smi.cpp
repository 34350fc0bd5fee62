// rocm-smi --json and amd-smi --json.

#include "health/parsers/amd/amd_smi.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "health/parsers/amd/amd_report.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {

/// Whether the head has this key with a value that starts with one of `starts`.
bool has_key(std::string_view head, std::string_view key, std::string_view starts) {
  const std::string_view rest = trim(after(head, key));
  return rest.starts_with(':') && rest.size() > 1 && contains(starts, trim(rest.substr(1)).substr(0, 1));
}

}  // namespace

bool is_rocm_smi(std::string_view head) {
  const std::string_view number = before(after(head, "\"card"), "\"");
  return parse_integer(number) && has_key(head, fmt("\"card{}\"", number), "{");
}

Observations read_rocm_smi(std::string_view text) {
  const Json root = parse_json_object(text);
  AmdGpus gpus;
  for (const auto& [name, card] : root.items()) {
    if (const auto index = parse_integer(after(name, "card"))) amd_gpu_at(gpus, *index).take(card);
  }
  AmdValues system;
  system.take(member(root, "system"));
  return amd_observations(gpus, system.text({"driver version"}), "rocm-smi -a --showmeminfo all --json");
}

bool is_amd_smi(std::string_view head) {
  const auto has = [&](const char* section) { return has_key(head, fmt("\"{}\"", section), "{\""); };
  return has_key(head, "\"gpu\"", "0123456789") &&
         std::ranges::any_of(
             AmdValues::Keys{"asic", "usage", "ecc", "temperature", "mem_usage", "pcie", "bdf"}, has);
}

Observations read_amd_smi(std::string_view text) {
  AmdGpus gpus;
  std::map<std::pair<int64_t, std::string>, int> sections;
  for (const Json& document : parse_json_documents(text)) {
    const Json& wrapped = member(document, "gpu_data");
    const Json& list = wrapped.is_array() ? wrapped : document;
    for (const Json& entry : list.is_array() ? list : Json::array({list})) {
      const auto index = parse_integer(text_in(entry, "gpu"));
      if (!index) continue;
      amd_gpu_at(gpus, *index).take(entry);
      // A second sample, or another node's, would hide the first.
      for (const char* section : {"asic", "temperature", "ecc"}) {
        if (entry.contains(section) && ++sections[{*index, section}] > 1)
          throw InputError(
              fmt("it gives '{}' of GPU {} twice; give each report a file of its own", section, *index));
      }
    }
  }
  return amd_observations(gpus, "", "amd-smi static --json; amd-smi metric --json");
}

}  // namespace muster::health
