// amdgpu's gpu_metrics, and ipmitool's lists of sensors.

#include <gtest/gtest.h>

#include <random>

#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "probe/amd/throttling.hpp"
#include "probe/probes.hpp"

namespace muster::probe::hardware_tables_test {
namespace {

using Residencies = std::array<uint32_t, Throttling::kinds>;

template <typename Value>
void append(std::string& table, Value value) {
  table.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// As kgd_pp_interface.h lays it out.
std::string metrics_table(char revision, const Residencies& counts) {
  std::string table{0, 0, 1, revision};
  if (revision < 9) {
    table.resize(revision == 6 ? 32 : 40, '\xFF');
    for (const uint32_t count : counts) append(table, count);
    return table;
  }
  const auto attribute = [&](uint64_t type, uint64_t id, uint64_t values) {
    append(table, (type << 20U) | (id << 10U) | values);
  };
  append(table, int32_t{8});
  attribute(2, 0, 3);
  table.append(6, '\1');
  attribute(6, 7, 1);
  table.append(8, '\1');
  for (size_t i = 0; i < counts.size(); ++i) {
    attribute(4, 9 + i, 1);
    append(table, counts[i]);
  }
  return table;
}

TEST(Throttling, AnMi300IsSlowedByWhatHeldForMostOfTheTimeBetweenTwoLooks) {
  for (const char revision : std::array<char, 4>{6, 7, 8, 9}) {
    SCOPED_TRACE(static_cast<int>(revision));
    const auto look = [&](const Residencies& counts) {
      return Throttling::parse(metrics_table(revision, counts));
    };
    const Throttling cool = look({9000, 0, 4000, 0, 0, 0});
    EXPECT_FALSE(cool.needs_second_look());
    EXPECT_EQ(cool.reasons_since(cool), 0);

    const Throttling earlier = look({9000, 500, 4000, 700, 0, 3000});
    EXPECT_TRUE(earlier.needs_second_look());
    EXPECT_EQ(earlier.reasons_since(earlier), std::nullopt);
    EXPECT_EQ(look({9100, 500, 4100, 710, 0, 3000}).reasons_since(earlier), clock_reason::power_cap);
    EXPECT_EQ(look({9100, 500, 4000, 700, 0, 3090}).reasons_since(earlier), clock_reason::software_thermal);
    EXPECT_EQ(look({9100, 600, 4000, 700, 0, 3000}).reasons_since(earlier), clock_reason::hardware_thermal);

    Part gpu;
    earlier.add_slowdown_times(gpu);
    EXPECT_EQ(gpu.find_all(metric::slowdown_time).at(0)->number(), 3);
  }
}

TEST(Throttling, WhatIsNotFilledInOrIsCutShortSaysNothing) {
  EXPECT_FALSE(Throttling::parse(metrics_table(6, {9000, UINT32_MAX, 0, 0, 0, 0})).counts);
  EXPECT_FALSE(Throttling::parse(metrics_table(5, {})).counts);
  for (const char revision : std::array<char, 2>{7, 9}) {
    const std::string table = metrics_table(revision, {1, 2, 3, 4, 5, 6});
    for (size_t length = 0; length < table.size(); ++length)
      EXPECT_FALSE(Throttling::parse(table.substr(0, length)).counts) << length;
  }
}

TEST(BmcSensors, EveryLineOfAnyMixtureGivesOneState) {
  const std::array<std::pair<const char*, const char*>, 6> lines{{
      {"| 30h | ok  |  7.1 | 5040 RPM", "ok"},
      {"| 31h | lcr |  7.1 | 0 RPM", "lower critical"},
      {"| 32h | ns  |  7.1 | No Reading", "no reading"},
      {"| 33h | ok  |  7.1 | 23.52 percent, Transition to Running", "transition to running"},
      {"| 34h | ok  |  7.1 | Redundancy Lost", "redundancy lost"},
      {"| 35h | ok  |  7.1 | ", "nothing asserted"},
  }};
  std::mt19937 random(3);
  std::string text = "Get HPM.x Capabilities request failed, compcode = c1\n";
  Strings expected;
  for (int fan = 0; fan < 200; ++fan) {
    const auto& [line, state] = lines[random() % lines.size()];
    text += "Fan " + std::to_string(fan) + "  " + line + (random() % 2 == 0 ? "\n" : "\r\n\n");
    expected.emplace_back(state);
  }
  Part host;
  read_bmc_sensors("Fan", text, host);
  Strings states;
  for (const Reading* state : host.find_all(metric::fan_state)) states.emplace_back(state->text());
  EXPECT_EQ(states, expected);
  for (const Reading* speed : host.find_all(metric::fan_speed))
    EXPECT_TRUE(speed->number() == 5040 || speed->number() == 0);
}

}  // namespace
}  // namespace muster::probe::hardware_tables_test
