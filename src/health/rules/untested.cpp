#include "health/rules/untested.hpp"

#include <algorithm>
#include <array>

#include "model/gpu_units.hpp"

namespace muster::health {
namespace {

/// Which check measures a speed.
struct Measurement {
  const Metric* metric;
  std::string_view check;
};

constexpr std::array measurements = std::to_array<Measurement>({
    {&metric::memory_bandwidth, check_id::gpu_bandwidth},
    {&metric::host_to_device, check_id::gpu_bandwidth},
    {&metric::device_to_host, check_id::gpu_bandwidth},
    {&metric::peer_bandwidth, check_id::nvlink_bandwidth},
    {&metric::gemm_bf16, check_id::gpu_gemm},
    {&metric::library_bf16, check_id::gpu_gemm_library},
    {&metric::library_fp8, check_id::gpu_gemm_library},
    {&metric::burn_bf16, check_id::gpu_burn},
    {&metric::bus_bandwidth, check_id::nvlink_allreduce},
    {&metric::loopback_rate, check_id::ib_loopback},
    {&metric::gpudirect_rate, check_id::ib_gpudirect},
});
static_assert(measurements.size() == metric::speeds.size() + metric::link_speeds.size());

/// Whether the run's level and selection call for an active test.
bool is_due(const Run& run, std::string_view check) {
  if (!run.of_live_nodes || !run.selection.wants(check)) return false;
  if (check != check_id::ib_loopback && contains(run.selection.skip, check_id::gpu_stress)) return false;
  if (check == check_id::gpu_burn) return run.level >= Level::burn;
  // Beside a tuned kernel, only `deep` must measure the library.
  if (check == check_id::gpu_gemm_library && !contains(run.selection.only, check))
    return run.level == Level::deep;
  return run.level == Level::standard || run.level == Level::deep;
}

/// Whether some finding already says why the GPUs cannot be trusted.
bool gpus_are_in_doubt(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) {
    return group_of(finding.check.view()) == "gpu" && finding.status >= Status::unknown;
  });
}

bool has_gpus(const Subject& node, const std::vector<Finding>& findings) {
  const auto some_are_hidden = [](const Finding& finding) {
    return finding.check.view() == check_id::gpu_count && finding.is_blind_spot();
  };
  return !node.observed.all(PartKind::gpu).empty() || std::ranges::any_of(findings, some_are_hidden);
}

bool was_loaded(const Part* gpu) {
  return std::ranges::any_of(gpu->readings, [](const Reading& reading) {
    return reading.is_speed() || reading.is(metric::memory_tested) || reading.is(metric::gemm_checked) ||
           reading.is(metric::burn_rate) || reading.is(metric::copy_wrong) ||
           reading.is(metric::units_checked);
  });
}

void require_a_gpu_read(const Run& run, const Subject& node, std::vector<Finding>& findings) {
  if (!run.selection.wants(check_id::gpu_driver) || !node.gpus.empty() || gpus_are_in_doubt(findings)) return;
  Verdicts(check_id::gpu_driver, findings)
      .add(
          Status::unknown, {}, "untested", Action::configure,
          "none of its GPUs could be read from here; give this job or container the GPUs, or check the host");
}

void require_a_gpu_loaded(const Run& run, const Subject& node, std::vector<Finding>& findings) {
  const bool load_is_due =
      std::ranges::any_of(std::array{check_id::gpu_memory, check_id::gpu_bandwidth, check_id::gpu_units,
                                     check_id::gpu_gemm, check_id::gpu_burn},
                          [&](const char* check) { return is_due(run, check); });
  if (!load_is_due || std::ranges::any_of(node.observed.all(PartKind::gpu), was_loaded)) return;
  for (Finding& finding : findings) {
    if (finding.check.view() != check_id::gpu_stress || !finding.is_blind_spot()) continue;
    finding.status = Status::unknown;
    finding.action = Action::configure;
  }
  if (gpus_are_in_doubt(findings)) return;
  Verdicts(check_id::gpu_stress, findings)
      .add(Status::unknown, {}, "untested", Action::configure, "none of its GPUs could be tested under load");
}

/// What the driver says of a GPU shows most of the faults that the kernel log would.
bool gpu_errors_were_read(const Subject& node) {
  const auto hides_errors = [](const Gap& gap) {
    const bool of_errors = gap.check == check_id::gpu_ecc || gap.check == check_id::gpu_remap;
    return gap.check == check_id::gpu_driver || (of_errors && gap.reason != GapReason::unsupported);
  };
  return !node.gpus.empty() && std::ranges::none_of(node.observed.gaps, hides_errors);
}

void require_the_kernel_log(const Subject& node, std::vector<Finding>& findings) {
  const auto is_of_the_log = [](const Gap& gap) { return gap.check == check_id::kernel_log; };
  if (std::ranges::none_of(node.observed.gaps, is_of_the_log)) return;
  for (Finding& finding : findings) {
    if (finding.check.view() != check_id::kernel_log) continue;
    const auto reason = parse_enum<GapReason>(finding.cause.view());
    if (reason && (reason != GapReason::denied || !gpu_errors_were_read(node)))
      finding.status = Status::unknown;
  }
}

/// Collectives between nodes are measured by `muster bench collective`.
bool is_between_nodes(const Expectation& expected) {
  return expected.reading == metric::bus_bandwidth.name &&
         !(expected.method.starts_with("all_reduce/") && contains(expected.method, "/node"));
}

Strings methods_measured(const Subject& node, const Metric& metric) {
  Strings methods;
  for (const Part& part : node.observed.parts) {
    for (const Reading* reading : part.find_all(metric)) {
      if (!contains(methods, reading->method.view())) methods.push_back(reading->method.str());
    }
  }
  return methods;
}

/// A profile may hold expectations for several methods of one speed, of which one must be met by a reading.
void require_expected_speeds(const Run& run, const Subject& node, std::vector<Finding>& findings) {
  const bool explained = gpus_are_in_doubt(findings);
  for (const auto& [metric, check] : measurements) {
    Strings expected;
    for (const Expectation& expectation : node.profile.expectations) {
      if (!expectation.built_in && expectation.reading == metric->name && !is_between_nodes(expectation))
        expected.push_back(expectation.method);
    }
    if (expected.empty() || !run.selection.wants(check)) continue;
    const Strings measured = methods_measured(node, *metric);
    if (std::ranges::find_first_of(measured, expected) != measured.end()) continue;
    if (measured.empty() && (explained || !is_due(run, check))) continue;
    Verdicts(check_id::host_profile, findings)
        .add(Status::unknown, std::string(metric->name), "unmatched", Action::configure,
             fmt("{} expects a speed by the method {}, but {}", node.profile_name(), join(expected, " or "),
                 measured.empty() ? "that speed was not measured"
                                  : "it was measured by " + join(measured, " and ")));
  }
}

/// The user asked for every line of an NHC file, so one that was not carried out leaves the node in doubt.
void require_every_nhc_line(std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.check.view() != check_id::host_nhc || !finding.is_blind_spot()) continue;
    finding.status = Status::unknown;
    finding.action = Action::configure;
  }
}

}  // namespace

void require_evidence(const Run& run, const Subject& node, std::vector<Finding>& findings) {
  if (run.of_live_nodes && has_gpus(node, findings)) {
    require_a_gpu_read(run, node, findings);
    require_a_gpu_loaded(run, node, findings);
    require_the_kernel_log(node, findings);
  }
  require_expected_speeds(run, node, findings);
  if (run.of_live_nodes) require_every_nhc_line(findings);
  if (node.profile.nhc_checks == 0) {
    Verdicts(check_id::host_nhc, findings)
        .add(
            Status::unknown, {}, "unmatched", Action::configure,
            fmt("no line of {} both names this node and is a check that muster supports", node.profile.name));
  }
}

}  // namespace muster::health
