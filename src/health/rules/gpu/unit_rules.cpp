// The tests of each SM's execution units and memories.

#include <algorithm>
#include <map>

#include "health/rules/gpu/corruption.hpp"
#include "model/gpu_units.hpp"

namespace muster::health {
namespace {

using UnitErrors = std::vector<const Reading*>;

/// More SMs than this that err in one unit probably share the fault.
constexpr size_t few_sms = 4;

std::optional<double> number_by(const Part& gpu, const Metric& metric, std::string_view method) {
  for (const Reading* reading : gpu.find_all(metric)) {
    if (reading->method.view() == method) return reading->number();
  }
  return std::nullopt;
}

std::string_view text_about(const Part& gpu, const Metric& metric, std::string_view peer) {
  for (const Reading* reading : gpu.find_all(metric)) {
    if (reading->peer.view() == peer) return reading->text();
  }
  return "";
}

std::string_view unit_of(const Reading* error) { return after(error->method.view(), "/"); }

std::string describe_unit_errors(const Part& gpu, const UnitErrors& errors) {
  Strings sms;
  Strings units;
  double total = 0;
  for (const Reading* error : errors) {
    if (!contains(sms, error->peer.view())) sms.push_back(error->peer.str());
    if (!contains(units, unit_of(error))) units.emplace_back(unit_of(error));
    total += error->number();
  }
  const Reading* first = errors.front();
  const std::string_view detail =
      text_about(gpu, metric::units_wrong_at, fmt("{}/{}", first->method.view(), first->peer.view()));
  const std::string example =
      errors.size() == 1 ? "" : fmt("{} of {} erred ", unit_of(first), first->peer.view());
  return fmt(
      "{} computed {} in {}{} {}{}", sms.size() <= few_sms ? join(sms, " and ") : count_of(sms.size(), "SM"),
      count_of(total, "wrong result"), join(units, ", "), errors.size() == 1 ? "," : ";", example, detail);
}

}  // namespace

void fail_as_corrupt(const Part& gpu, Verdicts& out, const std::string& message) {
  out.fail(gpu, "corruption", Action::replace,
           gpu.flag(metric::test_injected) ? message + " (an error was injected)" : message);
}

bool judge_wrong_units(const Part& gpu, std::string_view test, Verdicts& out) {
  UnitErrors errors;
  std::map<std::string_view, double> sms_by_unit;
  for (const Reading* error : gpu.find_all(metric::units_wrong)) {
    if (before(error->method.view(), "/") != test) continue;
    errors.push_back(error);
    ++sms_by_unit[unit_of(error)];
  }
  // Hardware fails in one place. What every SM gets wrong alike is far more likely the software's doing.
  const auto tested = number_by(gpu, metric::units_sms_checked, test);
  const auto everywhere = std::ranges::stable_partition(
      errors, [&](const Reading* error) { return !tested || sms_by_unit[unit_of(error)] < *tested; });
  if (everywhere.begin() != errors.begin())
    fail_as_corrupt(gpu, out,
                    "silent corruption: " + describe_unit_errors(gpu, {errors.begin(), everywhere.begin()}));
  if (!everywhere.empty()) {
    out.add(
        Status::unknown, gpu, "every-sm", Action::configure,
        "every SM disagrees with the expected answer, which points at the driver or at muster's compiler and "
        "not at the GPU; try another driver. " +
            describe_unit_errors(gpu, {everywhere.begin(), everywhere.end()}));
  }
  return !errors.empty();
}

namespace rules {

void units(const Subject& node, Verdicts& out) {
  constexpr std::string_view test = "units";
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const auto results = number_by(*gpu, metric::units_checked, test);
    if (judge_wrong_units(*gpu, test, out) || !results) continue;
    const double reached = number_by(*gpu, metric::units_partitions_checked, test).value_or(0);
    const double partitions = gpu->number(metric::units_partitions).value_or(0);
    if (reached < partitions) {
      out.add(Status::unknown, *gpu, "untested", Action::configure,
              fmt("only {} of the {} partitions of its SMs were given work; check it again when nothing else "
                  "uses it",
                  reached, partitions));
      continue;
    }
    out.pass(*gpu, fmt("{} billion results right, in {} units of each of {} SMs", figure(*results / 1e9),
                       words(text_about(*gpu, metric::units_tested, test)).size(),
                       number_by(*gpu, metric::units_sms_checked, test).value_or(0)));
    if (const std::string_view untested = text_about(*gpu, metric::units_untested, test); !untested.empty()) {
      out.skip(*gpu, GapReason::unsupported,
               fmt("this GPU lacks these units, or muster has no test of them for it: {}", untested));
    }
  }
}

}  // namespace rules
}  // namespace muster::health
