// dcgmi diag --json, of DCGM 2 to 4, and dcgmi health --json.

#include "base/error.hpp"
#include "base/format.hpp"
#include "formats/json.hpp"
#include "formats/readers.hpp"
#include "model/metrics.hpp"

namespace muster {
namespace {

/// A string, an object with a "warning", or a list of either, by version.
std::string warnings_of(const Json& value) {
  if (value.is_object()) return text_in(value, "warning");
  if (!value.is_array()) return text_of(value);
  Strings texts;
  for (const Json& item : value) texts.push_back(warnings_of(item));
  return join(texts, " ");
}

/// The GPUs that a result is about; none means the whole machine.
Strings gpus_of(const Json& result) {
  const std::string group = text_in(result, "entity_group");
  Strings gpus;
  for (const char* name : {"gpu_ids", "gpu_id", "entity_id"}) {
    const std::string ids = group.empty() || group == "GPU" ? text_in(result, name) : "";
    for (const std::string_view id : split(ids, ',')) {
      const auto number = parse_integer(trim(id));
      if (number >= 0 && number < 256) gpus.push_back(fmt("gpu{}", *number));
    }
  }
  return gpus;
}

void add_result(const std::string& test, const Json& result, Observations& observed) {
  const std::string status = lower(text_in(result, "status"));
  const std::string warnings = warnings_of(member(result, "warnings"));
  if (status.empty()) throw InputError(fmt("DCGM's test '{}' has a result with no status", test));
  const std::string text = warnings.empty() ? status : fmt("{}: {}", status, warnings);
  const Strings gpus = gpus_of(result);
  if (gpus.empty()) observed.host().add_text(metric::dcgm_result, text, test);
  for (const std::string& gpu : gpus)
    observed.part(PartKind::gpu, gpu).add_text(metric::dcgm_result, text, test);
}

void read_diagnostic(const Json& diagnostic, Observations& observed) {
  if (const std::string error = text_in(diagnostic, "runtime_error"); !error.empty()) {
    observed.add_gap("gpu.dcgm", GapReason::failed, "DCGM could not run: " + error);
  }
  for (const Json& category : elements(diagnostic, "test_categories")) {
    for (const Json& test : elements(category, "tests")) {
      const std::string name = text_in(test, "name");
      bool failed = false;
      for (const Json& result : elements(test, "results")) {
        add_result(name, result, observed);
        failed = failed || lower(text_in(result, "status")) == "fail";
      }
      // DCGM 4 reports an error that belongs to no GPU in the summary alone.
      const Json& summary = member(test, "test_summary");
      if (!failed && lower(text_in(summary, "status")) == "fail") add_result(name, summary, observed);
    }
  }
}

}  // namespace

bool is_dcgm(std::string_view head) {
  return contains(head, "\"DCGM GPU Diagnostic\"") || contains(head, "\"DCGM Diagnostic\"") ||
         contains(head, "\"Overall Health\"");
}

Observations read_dcgm(std::string_view text) {
  const Json root = parse_json_object(text);
  Observations observed;
  for (const char* name : {"DCGM GPU Diagnostic", "DCGM Diagnostic"})
    read_diagnostic(member(root, name), observed);
  const std::string health = lower(text_of(member(member(member(root, "body"), "Overall Health"), "value")));
  if (!health.empty()) {
    const char* status = health == "healthy"   ? "pass"
                         : health == "warning" ? "warn"
                         : health == "failure" ? "fail"
                                               : "unknown";
    observed.host().add_text(metric::dcgm_result, status, "health watch");
  }
  if (observed.empty()) throw InputError("this DCGM report holds no results");
  return observed;
}

}  // namespace muster
