// The limits of link counters, slowdowns, the chassis and peer paths, each at its edges.

#include <gtest/gtest.h>

#include "health/rules/judge.hpp"
#include "health/rules/network/affinity.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::hardware_rules_test {
namespace {

/// On bare metal.
Node node_with(int gpus, std::string_view model = "X") {
  Node node{.name = "n0"};
  node.observed.host().add(metric::virtual_machine, 0);
  for (int index = 0; index < gpus; ++index) {
    Part& gpu = node.observed.part(PartKind::gpu, fmt("gpu{}", index));
    gpu.add(metric::gpu_shown, 1);
    gpu.add_text(metric::gpu_model, model);
  }
  return node;
}

Part& gpu_of(Node& node, int index = 0) { return node.observed.part(PartKind::gpu, fmt("gpu{}", index)); }

Part& add_port(Node& node, const std::string& name, std::string_view card) {
  Part& port = node.observed.part(PartKind::rdma_port, name);
  port.add_text(metric::port_state, "active");
  port.add_text(metric::port_layer, "infiniband");
  port.add_text(metric::port_adapter, card);
  return port;
}

/// The check's worst finding; "skip" if it has none.
std::string_view status_of(const Node& node, CheckId check) {
  Run run{.selection = {.only = {check}}};
  run.nodes.push_back(node);
  judge_run(run, {.known = {}});
  Status worst = Status::skip;
  for (const Finding& finding : run.nodes[0].findings) worst = std::max(worst, finding.status);
  return name_of(worst);
}

/// It starts from a large lifetime count, which must not matter.
void add_rise(Part& part, const Metric& counter, double amount, double seconds, Symbol peer = {}) {
  part.readings.push_back({&counter, 1e7, {}, peer, 1000});
  part.readings.push_back({&counter, 1e7 + amount, {}, peer, 1000 + seconds});
}

TEST(HardwareRules, NothingPassesWithoutItsReadings) {
  for (const CheckId check : {check_id::nvlink_errors, check_id::nvlink_switches, check_id::gpu_persistence,
                              check_id::host_fans, check_id::host_power, check_id::host_inlet,
                              check_id::host_peer_paths, check_id::ib_affinity, check_id::ib_gpudirect}) {
    EXPECT_EQ(status_of(node_with(8), check), "skip") << check;
  }
}

TEST(HardwareRules, LinkCountersAreJudgedByTheirRate) {
  for (const auto& [counter, amount, seconds, expected] :
       {std::tuple(&metric::nvlink_crc_errors, 0, 2, "pass"),
        {&metric::nvlink_crc_errors, 59, 3600, "pass"},
        {&metric::nvlink_crc_errors, 5999, 2, "warn"},
        {&metric::nvlink_crc_errors, 6000, 60, "fail"},
        {&metric::nvlink_replays, 1, 2, "warn"},
        {&metric::nvlink_replays, 2, 2, "fail"},
        {&metric::nvlink_replays, 20, 86400, "pass"},
        {&metric::nvlink_replays, -500, 2, "pass"},
        {&metric::nvlink_receive_errors, 2, 60, "fail"},
        {&metric::nvlink_recoveries, 1, 2, "pass"},
        {&metric::nvlink_recoveries, 2, 2, "fail"},
        {&metric::c2c_crc_errors, 5999, 60, "pass"},
        {&metric::c2c_crc_errors, 900000, 60, "warn"}}) {
    Node node = node_with(1);
    add_rise(gpu_of(node), *counter, amount, seconds);
    EXPECT_EQ(status_of(node, check_id::nvlink_errors), expected) << counter->name << " " << amount;
  }
}

TEST(HardwareRules, GaugesAtTheirLimits) {
  for (const auto& [check, gauge, value, expected] :
       {std::tuple(check_id::nvlink_errors, &metric::nvlink_effective_ber, 1e-12, "pass"),
        {check_id::nvlink_errors, &metric::nvlink_effective_ber, 2e-12, "fail"},
        {check_id::nvlink_errors, &metric::nvlink_symbol_ber, 0, "pass"},
        {check_id::nvlink_errors, &metric::nvlink_symbol_ber, 1e-17, "warn"},
        {check_id::gpu_remap, &metric::remap_uncorrected, 511, "pass"},
        {check_id::gpu_remap, &metric::remap_uncorrected, 512, "fail"}}) {
    Node node = node_with(1);
    gpu_of(node).add(metric::remap_pending, 0);
    gpu_of(node).add(*gauge, value);
    EXPECT_EQ(status_of(node, check), expected) << gauge->name << " " << value;
  }
}

TEST(HardwareRules, ASlowdownThatHasEndedWarnsIfItLasted) {
  for (const auto& [slowdown, amount, seconds, expected] : {std::tuple("thermal", 170, 3600, "pass"),
                                                            {"thermal", 180, 3600, "warn"},
                                                            {"thermal", 1, 2, "pass"},
                                                            {"hardware-thermal", 2, 3600, "warn"},
                                                            {"power-brake", 1, 3600, "pass"}}) {
    Node node = node_with(1);
    gpu_of(node).add(metric::clock_reasons, 0);
    add_rise(gpu_of(node), metric::slowdown_time, amount, seconds, slowdown);
    EXPECT_EQ(status_of(node, check_id::gpu_throttle), expected) << slowdown << " " << amount;
  }
}

TEST(HardwareRules, EfaMayHaveABurstAndThenOneEventASecond) {
  for (const auto& [amount, expected] : {std::pair(160, "pass"), {161, "warn"}}) {
    Node node = node_with(0);
    add_rise(add_port(node, "efa0", "a"), metric::efa_impaired, amount, 60);
    EXPECT_EQ(status_of(node, check_id::ib_errors), expected);
  }
}

TEST(HardwareRules, PersistenceModeIsExpectedOnlyOfSeveralDataCentreGpus) {
  for (const auto& [gpus, model, mode, expected] : {std::tuple(2, "X", 1, "pass"),
                                                    {2, "X", 0, "warn"},
                                                    {1, "X", 0, "skip"},
                                                    {4, "NVIDIA RTX A6000", 0, "skip"}}) {
    Node node = node_with(gpus, model);
    gpu_of(node).add(metric::persistence_mode, mode);
    EXPECT_EQ(status_of(node, check_id::gpu_persistence), expected) << gpus << " " << model;
  }
}

TEST(HardwareRules, TheStatesOfASupply) {
  for (const auto& [state, expected] :
       {std::pair("presence detected", "pass"),
        {"predictive failure deasserted", "pass"},
        {"ac lost", "pass"},
        {"nothing asserted", "skip"},
        {"no reading", "skip"},
        {"predictive failure asserted", "warn"},
        {"presence detected, ac out-of-range, but present", "warn"},
        {"redundancy lost, non-redundant: sufficient from insufficient", "warn"},
        {"non-redundant: insufficient resources", "fail"}}) {
    Node node = node_with(0);
    node.observed.host().add_text(metric::supply_state, state, "PS1");
    EXPECT_EQ(status_of(node, check_id::host_power), expected) << state;
  }
}

TEST(HardwareRules, AFanThatShowsNothingIsAFaultOnlyIfItTurnedBefore) {
  for (const char* state : {"alarm", "no reading"}) {
    Node node = node_with(0);
    node.observed.host().add_text(metric::fan_state, state, "fan1");
    node.observed.host().add(metric::fan_speed, 0, {}, "fan1");
    EXPECT_EQ(status_of(node, check_id::host_fans), "skip") << state;
    node.inventory.host().add_text(metric::fan_state, "ok", "fan1");
    EXPECT_EQ(status_of(node, check_id::host_fans), "warn") << state;
  }
}

TEST(HardwareRules, TheIommuMattersOnlyWhereDataCentreGpusTalkOverPcie) {
  const auto status_with = [](const Metric& trait, bool has_fabric) {
    Node node = node_with(2);
    for (const int index : {0, 1}) {
      gpu_of(node, index).add(metric::iommu_translates, 1);
      gpu_of(node, index).add(trait, 1);
    }
    if (has_fabric) add_port(node, "ib0", "a");
    return status_of(node, check_id::host_peer_paths);
  };
  EXPECT_EQ(status_with(metric::gpu_shown, false), "warn");
  EXPECT_EQ(status_with(metric::nvlinks_up, false), "skip");
  EXPECT_EQ(status_with(metric::nvlinks_up, true), "warn");
  EXPECT_EQ(status_with(metric::pci_display, true), "skip");
  EXPECT_EQ(status_with(metric::gpu_chip_to_chip, true), "skip");
}

TEST(HardwareRules, GpusThatShareAnAdapterByDesignAreNotFar) {
  Node node = node_with(4);
  add_port(node, "ib0", "a");
  for (const int index : {0, 1, 2, 3})
    gpu_of(node, index).add_text(metric::adapters_at, "ib0", index < 3 ? "PXB" : "SYS");
  EXPECT_EQ(status_of(node, check_id::ib_affinity), "pass");
}

TEST(OwnPorts, ACardServesOneGpuAndHiddenSwitchesNeedAProfile) {
  using Owned = std::map<std::string, std::string>;
  const Strings ports{"ib0:1", "ib0:2", "ib1"};
  Node node = node_with(3);
  for (const std::string& port : ports) add_port(node, port, before(port, ":"));
  gpu_of(node, 0).add_text(metric::adapters_at, "ib0", "PXB");
  gpu_of(node, 1).add_text(metric::adapters_at, "ib0", "PIX");
  gpu_of(node, 2).add_text(metric::adapters_at, "ib0 ib1", "NODE");
  EXPECT_EQ(own_ports(node.observed, {}, ports), (Owned{{"gpu1", "ib0:1"}}));
  Profile vouching;
  vouching.expect({.reading = "ib.gpudirect"});
  EXPECT_EQ(own_ports(node.observed, vouching, ports), (Owned{{"gpu1", "ib0:1"}, {"gpu2", "ib1"}}));
}

}  // namespace
}  // namespace muster::health::hardware_rules_test
