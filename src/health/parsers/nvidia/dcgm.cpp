// dcgmi diag --json, of DCGM 2 to 4, and dcgmi health --json.

#include <nlohmann/json.hpp>

#include "health/parsers/readers.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {

/// A string, an object with a "warning", or a list of either, by version.
Strings warnings_of(const Json& value) {
  Strings texts;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    const std::string text = item.is_object() ? text_in(item, "warning") : text_of(item);
    if (!text.empty()) texts.push_back(text);
  }
  return texts;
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
  const Strings warnings = warnings_of(member(result, "warnings"));
  if (status.empty()) throw InputError(fmt("DCGM's test '{}' has a result with no status", test));
  const Strings gpus = gpus_of(result);
  if (gpus.empty()) add_dcgm_readings(observed.host(), test, status, warnings);
  for (const std::string& gpu : gpus)
    add_dcgm_readings(observed.part(PartKind::gpu, gpu), test, status, warnings);
}

void read_diagnostic(const Json& diagnostic, Observations& observed) {
  if (const std::string error = text_in(diagnostic, "runtime_error"); !error.empty()) {
    observed.add_gap(check_id::gpu_dcgm, GapReason::failed, "DCGM could not run: " + error);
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

std::string health_status(const Json& entry) {
  const std::string value = lower(text_in(entry, "value"));
  if (value == "healthy") return "pass";
  if (value == "warning") return "warn";
  return value == "failure" ? "fail" : "unknown";
}

/// dcgmi breaks a message into pieces as wide as its table, even in JSON.
std::string overflow_of(const Json& entry) {
  std::string text;
  for (const Json& piece : elements(entry, "overflow")) {
    if (piece.is_string()) text += piece.get<std::string>();
  }
  return printable(text);
}

/// Walks the tree of a health report, in which a GPU is "GPU" and then "4", or "GPU ID: 4". Notes the
/// statuses of the incidents that it finds.
void read_incidents(const Json& entries, const std::string& parent, const std::string& gpu,
                    Observations& observed, Strings& statuses) {
  if (!entries.is_object()) return;
  for (const auto& [name, entry] : entries.items()) {
    const auto index = parse_integer(parent == "GPU" ? std::string_view(name) : after(name, "GPU ID: "));
    const std::string own_gpu = index >= 0 && index < 256 ? fmt("gpu{}", *index) : gpu;
    const Json& children = member(entry, "children");
    if (children.is_object()) {
      read_incidents(children, name, own_gpu, observed, statuses);
    } else if (const std::string status = health_status(entry);
               name != "Overall Health" && status != "unknown") {
      Part& part = own_gpu.empty() ? observed.host() : observed.part(PartKind::gpu, own_gpu);
      add_dcgm_readings(part, "health watch: " + printable(name, 60), status,
                        warnings_of(overflow_of(entry)));
      statuses.push_back(status);
    }
  }
}

void read_health(const Json& body, Observations& observed) {
  const Json& overall = member(body, "Overall Health");
  if (text_in(overall, "value").empty()) return;
  Strings statuses;
  read_incidents(body, "", "", observed, statuses);
  // The overall status only repeats the worst incident's, if that is listed.
  if (!contains(statuses, health_status(overall)))
    observed.host().add_text(metric::dcgm_result, health_status(overall), "health watch");
}

}  // namespace

void add_dcgm_readings(Part& part, const std::string& test, const std::string& status,
                       const Strings& warnings) {
  if (warnings.empty()) part.add_text(metric::dcgm_result, status, test);
  for (const std::string& warning : warnings)
    part.add_text(metric::dcgm_result, fmt("{}: {}", status, warning), test);
}

bool is_dcgm(std::string_view head) {
  return contains(head, "\"DCGM GPU Diagnostic\"") || contains(head, "\"DCGM Diagnostic\"") ||
         contains(head, "\"Overall Health\"");
}

Observations read_dcgm(std::string_view text) {
  const Json root = parse_json_object(text);
  Observations observed;
  for (const char* name : {"DCGM GPU Diagnostic", "DCGM Diagnostic"})
    read_diagnostic(member(root, name), observed);
  read_health(member(root, "body"), observed);
  if (observed.empty()) throw InputError("this DCGM report holds no results");
  return observed;
}

}  // namespace muster::health
