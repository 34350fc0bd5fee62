// Rules, from readings to findings.

#include <gtest/gtest.h>

#include "health/rules/checks.hpp"
#include "health/rules/judge.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::rules_test {
namespace {

/// Nodes called n0, n1 and so on, each with eight GPUs that answer.
Run fleet_of(size_t count, CheckId check) {
  Run run{.selection = {.only = {check}}};
  for (size_t node = 0; node < count; ++node) {
    Observations& observed = run.nodes.emplace_back(Node{.name = fmt("n{}", node)}).observed;
    for (int index = 0; index < 8; ++index) {
      Part& gpu = observed.part(PartKind::gpu, fmt("gpu{}", index));
      gpu.add(metric::gpu_shown, 1);
      gpu.add_text(metric::gpu_model, "X");
    }
  }
  return run;
}

Part& gpu_of(Run& run, size_t node, int index) {
  return run.nodes[node].observed.part(PartKind::gpu, fmt("gpu{}", index));
}

/// Each finding of the check that is worse than a pass, as "node part status".
Strings concerns_in(Run& run, CheckId check) {
  judge_run(run, {.known = {}});
  Strings concerns;
  for (const Node& node : run.nodes) {
    for (const Finding& finding : node.findings) {
      if (finding.check.view() == check && finding.status > Status::pass)
        concerns.push_back(fmt("{} {} {}", node.name, finding.component, name_of(finding.status)));
    }
  }
  return concerns;
}

TEST(Rules, ASignOfDamageFailsItsOwnGpuAndNoOther) {
  for (const auto& [check, reading] : {std::pair(check_id::gpu_ecc, &metric::ecc_uncorrected),
                                       {check_id::gpu_remap, &metric::remap_pending},
                                       {check_id::gpu_count, &metric::gpu_lost}}) {
    SCOPED_TRACE(check);
    muster::Run run = fleet_of(2, check);
    for (size_t node = 0; node < 2; ++node) {
      for (int index = 0; index < 8; ++index)
        gpu_of(run, node, index).add(*reading, node == 1 && index == 3 ? 1 : 0);
    }
    EXPECT_EQ(concerns_in(run, check), Strings{"n1 gpu3 fail"});
  }
}

TEST(Rules, AGpuIsSlowByItsPeersOnlyWhenMeasuredByTheSameMethod) {
  for (const auto& [speed, method, expected] :
       {std::tuple(690.0, "usual", Strings()), {500, "usual", {"n2 gpu5 fail"}}, {500, "another", {}}}) {
    SCOPED_TRACE(fmt("{} by {}", speed, method));
    muster::Run run = fleet_of(4, check_id::gpu_gemm);
    for (size_t node = 0; node < 4; ++node) {
      for (int index = 0; index < 8; ++index) {
        const bool odd = node == 2 && index == 5;
        gpu_of(run, node, index).add(metric::gemm_bf16, odd ? speed : 700, odd ? method : "usual");
      }
    }
    // A slow figure counts once a second measurement has confirmed it.
    gpu_of(run, 2, 5).add(metric::gemm_bf16, speed, method);
    EXPECT_EQ(concerns_in(run, check_id::gpu_gemm), expected);
  }
}

TEST(Rules, ADriverThatHungIsUnknownAndNeverAPass) {
  muster::Run run = fleet_of(1, check_id::gpu_driver);
  run.nodes[0].observed.add_gap(check_id::gpu_driver, GapReason::timeout, "it hung", "gpu2");
  EXPECT_EQ(concerns_in(run, check_id::gpu_driver), Strings{"n0 gpu2 unknown"});
}

TEST(Checks, OnlyActiveTestsStressGpusAndOnlyKernelChecksAreLogged) {
  for (const Check& check : all_checks()) {
    SCOPED_TRACE(check.name);
    const bool spares_gpus = check.name == check_id::ib_loopback || check.name == check_id::nvlink_switches;
    EXPECT_EQ(check.has(CheckTrait::stresses_gpus), check.level > Level::quick && !spares_gpus);
    EXPECT_EQ(check.has(CheckTrait::logged),
              group_of(check.name) == "kernel" && check.name != check_id::kernel_log);
  }
}

}  // namespace
}  // namespace muster::health::rules_test
