// The daily figures of parts: what is kept, how it passes between histories, and what counts as worse.

#include "health/history/trends.hpp"

#include <gtest/gtest.h>

#include <random>

#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::trends_test {
namespace {

constexpr double day = 86400;
constexpr double epoch = 20000 * day;

/// Sets the readings of one GPU or port at one check.
using Reader = std::function<void(Part& part, int index, int check)>;

Node node_at(const std::string& name, int check, const Reader& read, int parts = 4, int boot = 0) {
  Node node{.name = name};
  node.observed.host().add_text(metric::boot_id, fmt("boot-{}", boot));
  for (int index = 0; index < parts; ++index) {
    Part& part = node.observed.part(PartKind::gpu, fmt("0000:0{}:00.0", index));
    part.label = fmt("gpu{}", index);
    part.identity = fmt("GPU-{}-{}", name, index);
    read(part, index, check);
  }
  return node;
}

void passive(Part& gpu, double temperature, double utilisation) {
  gpu.add(metric::temperature, temperature, {}, "gpu");
  gpu.add(metric::gpu_utilisation, utilisation);
}

void ageing_gpu1(Part& gpu, int index, int check) {
  const int age = index == 1 ? check : 0;
  gpu.add(metric::gemm_bf16, 750 - (8 * age), "wgmma");
  gpu.add(metric::remap_corrected, 2 * age);
  gpu.add(metric::loaded_temperature, 50 + (6 * age));
}

std::string all_figures(History& history) {
  std::string text;
  for (const DailyFigures& figures : daily_figures(history.database(), {})) text += figures.data;
  return text;
}

class Trends : public testing::Test {
 protected:
  void checks(const std::string& name, int count, double apart, const Reader& read, int parts = 4) {
    for (int check = 0; check < count; ++check)
      store_figures(history.database(), node_at(name, check, read, parts), epoch + (check * apart));
  }

  Strings worsening() {
    Strings lines;
    for (const Trend& trend : worsening_trends(history, {}))
      lines.push_back(fmt("{} {} {} {}", trend.node, trend.component, trend.figure, trend.worsening));
    std::ranges::sort(lines);
    return lines;
  }

  History history{":memory:"};
};

TEST_F(Trends, FiveRunsShowAnAgeingGpu) {
  checks("n1", 5, 3 * day, ageing_gpu1);
  EXPECT_EQ(worsening(), (Strings{"n1 gpu1 bf16 GEMM fell from 750 to 718 TFLOP/s in 12 days",
                                  "n1 gpu1 remapped rows rose from 0 to 8 rows in 12 days",
                                  "n1 gpu1 temperature under test rose from 50 to 74 °C in 12 days"}));
  const std::vector<Trend> all = trends_of(history, "n1", epoch + (10 * day));
  ASSERT_EQ(all.size(), 12);
  EXPECT_EQ(all.front().points.size(), 5);
  EXPECT_EQ(all.back().points.size(), 1);
}

TEST_F(Trends, SoDoFiveRunsOfOneDayHoweverManyGpusThereAre) {
  checks("two", 5, 1, ageing_gpu1, 2);
  checks("one", 5, 1, [](Part& gpu, int, int check) { ageing_gpu1(gpu, 1, check); }, 1);
  checks("quick", 5, 1,
         [](Part& gpu, int index, int check) { passive(gpu, 50 + (index == 1 ? 6 * check : 0), 0); });
  EXPECT_EQ(worsening().size(), 7);
}

TEST_F(Trends, OneOddResultIsNoTrend) {
  for (int odd = 0; odd < 5; ++odd) {
    for (const double speed : {650, 850}) {
      checks(fmt("n{}-{}", odd, speed), 5, day, [&](Part& gpu, int index, int check) {
        gpu.add(metric::gemm_bf16, index == 0 && check == odd ? speed : 750, "wgmma");
      });
    }
  }
  EXPECT_EQ(worsening(), Strings());
}

TEST_F(Trends, AnotherMethodPowerLimitOrGpuStartsAfresh) {
  const auto drop = [](int index, int check) { return index == 0 && check >= 5; };
  checks("method", 10, day, [&](Part& gpu, int index, int check) {
    gpu.add(metric::gemm_bf16, drop(index, check) ? 600 : 750, drop(index, check) ? "mma" : "wgmma");
  });
  checks("capped", 10, day, [&](Part& gpu, int index, int check) {
    gpu.add(metric::gemm_bf16, drop(index, check) ? 600 : 750, "wgmma");
    gpu.add(metric::power_limit, drop(index, check) ? 500 : 700);
  });
  checks("replaced", 7, day, [](Part& gpu, int index, int check) {
    ageing_gpu1(gpu, index, check);
    if (check >= 5) gpu.identity += "-new";
  });
  EXPECT_EQ(worsening(), Strings());
}

TEST_F(Trends, ARepairStartsOnlyItsPartAfresh) {
  checks("n1", 5, day, ageing_gpu1);
  history.record("repair", "n1", "", "gpu0 reseated");
  EXPECT_EQ(worsening().size(), 3);
  history.record("repair", "n1", "", "gpu1 new heat sink");
  EXPECT_EQ(worsening(), Strings());
}

TEST_F(Trends, WorkIsNotTakenForWarming) {
  checks("busy", 80, day / 4, [](Part& gpu, int index, int check) {
    const bool works = index == 0 && check > 40;
    passive(gpu, works ? 75 : 35, works ? 100 : 0);
  });
  checks("heavier", 80, day / 4, [](Part& gpu, int, int check) { passive(gpu, check > 40 ? 78 : 55, 100); });
  checks("just-ended", 6, 300,
         [](Part& gpu, int index, int check) { passive(gpu, index == 0 && check > 2 ? 60 : 35, 0); });
  EXPECT_EQ(worsening(), Strings());
}

TEST_F(Trends, AWarmNodeIsNamedAndAWarmRoomIsNot) {
  const auto warming = [](int by) {
    return [by](Part& gpu, int, int check) { passive(gpu, 30 + (check >= 10 ? by : 0), 0); };
  };
  for (const char* name : {"n1", "n2", "n3"}) checks(name, 20, day, warming(12));
  EXPECT_EQ(worsening(), Strings());
  checks("n4", 20, day, warming(25));
  EXPECT_EQ(worsening(), Strings{"n4 gpu[0-3] idle temperature rose from 30 to 55 °C in 19 days, all alike, "
                                 "which points to the node and not to one part"});
}

TEST_F(Trends, LinkErrorsMustRiseRepeatedlyAndFasterThanBefore) {
  const auto errors = [&](const std::string& name, const std::function<int(int)>& on_day) {
    int count = 0;
    for (int check = 0; check < 30; ++check) {
      // Each boot starts the count again, at what the link counts as it comes up.
      count = check % 13 == 0 ? 500 : count + on_day(check);
      const auto read = [&](Part& port, int index, int) {
        port.add(metric::receive_errors, index == 0 ? count : 0);
      };
      store_figures(history.database(), node_at(name, check, read, 4, check / 13), epoch + (check * day));
    }
  };
  errors("quiet", [](int) { return 0; });
  errors("steady", [](int) { return 30; });
  errors("burst", [](int check) { return check == 28 ? 90 : 0; });
  errors("rising", [](int check) { return check > 23 ? 30 : 0; });
  EXPECT_EQ(worsening(), Strings{"rising gpu0 receive errors rose by 150 in 7 days, where 0 were usual"});
}

TEST_F(Trends, HistoriesAgreeWhateverTheOrderOfMerging) {
  std::mt19937 random(20);
  std::array<History, 3> others{History(":memory:"), History(":memory:"), History(":memory:")};
  const auto read = [&](Part& gpu, int, int) {
    passive(gpu, static_cast<double>(30 + (random() % 20)), 0);
    gpu.add(metric::pcie_replays, random() % 9);
  };
  for (int check = 0; check < 90; ++check) {
    const Node node = node_at("n1", check, read, 2, check / 25);
    store_figures(history.database(), node, epoch + (check * 2000.123));
    store_figures(others.at(random() % 3).database(), node, epoch + (check * 2000.123));
  }
  std::vector<DailyFigures> pieces;
  for (History& other : others) {
    for (const DailyFigures& figures : daily_figures(other.database(), {}))
      pieces.insert(pieces.end(), 2, figures);
  }
  for (History& other : others) {
    std::ranges::shuffle(pieces, random);
    for (const DailyFigures& figures : pieces) merge_figures(other.database(), figures);
    EXPECT_EQ(all_figures(other), all_figures(history));
    EXPECT_EQ(checked_nodes(other).at("n1").last_checked, checked_nodes(history).at("n1").last_checked);
  }
}

TEST_F(Trends, DamagedFiguresAreRefusedOrLeaveAHistoryThatCanBeRead) {
  checks("n1", 5, 60, ageing_gpu1);
  const DailyFigures sound = daily_figures(history.database(), {}).at(0);
  std::mt19937 random(21);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    DailyFigures damaged = sound;
    damaged.data[random() % damaged.data.size()] = "-9e\t\x1ex"[random() % 6];
    try {
      merge_figures(history.database(), damaged);
    } catch (const std::runtime_error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
  EXPECT_NO_THROW(trends_of(history, "n1", 0));
}

TEST_F(Trends, OldDaysGoButTheFirstCheckIsRemembered) {
  checks(
      "n1", 130, day,
      [](Part& gpu, int, int check) {
        passive(gpu, 30, 0);
        if (check < 3) gpu.identity += "-old";
      },
      1);
  EXPECT_EQ(daily_figures(history.database(), {}).size(), 120);
  EXPECT_EQ(daily_figures(history.database(), {.since = epoch + (128.5 * day)}).size(), 2);
  EXPECT_EQ(checked_nodes(history).at("n1").first_checked, epoch);
  EXPECT_EQ(checked_nodes(history).at("n1").gpus, 1);
}

TEST_F(Trends, StoredRunsYieldTrends) {
  for (int check = 0; check < 5; ++check) {
    muster::Run run = start_run("check");
    run.via = Backend::ssh;
    run.started -= 60 * (5 - check);
    run.nodes = {node_at("n1", check, ageing_gpu1)};
    history.store(run, {});
  }
  history.database().script("DELETE FROM figure_days; DELETE FROM figure_parts; DELETE FROM figure_nodes");
  store_figures_of_stored_runs(history.database());
  EXPECT_EQ(worsening().size(), 3);
}

}  // namespace
}  // namespace muster::health::trends_test
