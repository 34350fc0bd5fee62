// The verdicts of an acceptance, and what it runs next, on made-up attempts.

#include <gtest/gtest.h>

#include <algorithm>

#include "health/accept/cabling.hpp"
#include "health/accept/collectives.hpp"
#include "health/accept/criteria.hpp"
#include "health/accept/digest.hpp"
#include "health/accept/order.hpp"
#include "health/accept/schedule.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::acceptance::acceptance_test {
namespace {

Finding failure(const char* check, const std::string& component, Action action,
                std::string message = "it is bad") {
  return {.check = check,
          .status = Status::fail,
          .cause = "bad",
          .action = action,
          .component = component,
          .component_id = component == "gpu0" ? "GPU-n1" : component,
          .message = std::move(message)};
}

Finding corruption() { return failure(check_id::gpu_gemm, "gpu0", Action::replace); }

/// Nodes n1 to n8, each with one GPU, which have passed every stage once.
class Delivered : public testing::Test {
 protected:
  Delivered() {
    for (int number = 1; number <= 8; ++number) {
      record.nodes.push_back(fmt("n{}", number));
      gpus[record.nodes.back()] = fmt("GPU-n{}", number);
    }
    for (const Stage stage : all_stages) pass(stage, record.nodes);
    record.round.finished = true;
  }

  Attempt& pass(Stage stage, const Strings& names) {
    Attempt& attempt = record.attempts.emplace_back(Attempt{.stage = stage, .round = record.round.number});
    attempt.run = {.started = ++clock, .command = "check", .of_live_nodes = true};
    if (stage == Stage::deep) attempt.run.level = Level::deep;
    if (stage == Stage::burn) attempt.run.level = Level::burn;
    for (const std::string& name : names) {
      Node& node =
          attempt.run.nodes.emplace_back(Node{.name = name, .findings = {{.check = check_id::gpu_count}}});
      Part& gpu = node.observed.part(PartKind::gpu, "0000:1a:00.0");
      gpu.label = "gpu0";
      gpu.identity = gpus[name];
      gpu.add_text(metric::gpu_serial, "serial-of-" + gpu.identity);
      if (stage == Stage::deep) node.findings.push_back({.check = check_id::gpu_gemm, .component = "gpu0"});
      if (attempt.run.level >= Level::burn)
        node.findings.push_back({.check = check_id::gpu_burn, .component = "gpu0"});
    }
    return attempt;
  }

  /// Of the first round.
  Attempt& first(Stage stage) { return record.attempts[static_cast<size_t>(stage)]; }
  void add_to_n1(Stage stage, Finding finding) {
    first(stage).run.nodes[0].findings.push_back(std::move(finding));
  }

  /// Runs a retest in which everything passes, and gives the stages that it took.
  Strings retest() {
    record.round = {.number = record.round.number + 1, .nodes = nodes_to_retest(outcome())};
    Strings stages;
    for (const Stage stage : all_stages) {
      const Strings due = nodes_due(outcome(), stage);
      if (due.empty()) continue;
      pass(stage, due);
      stages.push_back(fmt("{} {}", name_of(stage), due.size()));
    }
    return stages;
  }

  Outcome outcome(const Policy& policy = {}) const { return outcome_of(record, policy); }

  Record record;
  std::map<std::string, std::string> gpus;
  double clock = 1000;
};

TEST_F(Delivered, IsAcceptedAndNothingIsDue) {
  EXPECT_EQ(headline_of(outcome()), "Accepted: all 8 nodes passed every stage");
  EXPECT_EQ(retest(), Strings());
}

TEST_F(Delivered, NoStageMayBeMissing) {
  for (const Stage stage : all_stages) {
    std::vector<Node> nodes = std::exchange(first(stage).run.nodes, {});
    EXPECT_EQ(outcome().decision(), Decision::incomplete) << name_of(stage);
    EXPECT_EQ(outcome({.skipped = {stage}}).decision(), Decision::accepted_in_part);
    EXPECT_EQ(outcome({.skipped = {stage}, .strict = true}).decision(), Decision::incomplete);
    EXPECT_EQ(untested_in(outcome({.skipped = {stage}})).at(0).nodes, record.nodes);
    first(stage).run.nodes = std::move(nodes);
  }
}

TEST_F(Delivered, SkippingAStageHidesNoFailure) {
  add_to_n1(Stage::deep, corruption());
  EXPECT_EQ(outcome({.skipped = {Stage::deep}}).decision(), Decision::rejected);
}

TEST_F(Delivered, AGpuThatWasNotLoadedIsNotAcceptedButAMissingLibraryIsOnlyListed) {
  add_to_n1(Stage::deep,
            {.check = check_id::gpu_gemm_library, .status = Status::skip, .cause = "unavailable"});
  EXPECT_EQ(outcome().decision(), Decision::accepted);
  EXPECT_FALSE(untested_in(outcome()).at(0).blocks);
  add_to_n1(Stage::deep, {.check = check_id::gpu_stress, .status = Status::skip, .cause = "unavailable"});
  EXPECT_EQ(outcome().decision(), Decision::incomplete);
}

TEST_F(Delivered, AGpuThatComputedWronglyStaysFailedUntilItIsReplaced) {
  add_to_n1(Stage::deep, corruption());
  EXPECT_EQ(retest(), (Strings{"inventory 1", "deep 1"}));
  EXPECT_EQ(bad_parts_of(outcome()).at(0).serial, "serial-of-GPU-n1");
  gpus["n1"] = "GPU-new";
  EXPECT_EQ(retest().size(), all_stages.size());
  EXPECT_EQ(outcome().decision(), Decision::accepted);
}

TEST_F(Delivered, ARecordedRepairTakesEveryStageToo) {
  add_to_n1(Stage::deep, corruption());
  record.repairs["n1"].repairs.push_back({.time = ++clock, .detail = "gpu0 reseated"});
  EXPECT_EQ(retest().size(), all_stages.size());
  EXPECT_EQ(outcome().decision(), Decision::accepted);
}

TEST_F(Delivered, ANodeThatGaveAwayItsGpuIsNoLongerAccepted) {
  add_to_n1(Stage::deep, corruption());
  std::swap(gpus["n1"], gpus["n5"]);
  retest();
  EXPECT_EQ(nodes_to_retest(outcome()), std::set<std::string>{"n5"});
  // It now has the GPU that computed wrongly, which passes this time.
  EXPECT_EQ(retest().at(2), "burn 1");
  const std::vector<BadPart> bad = bad_parts_of(outcome());
  ASSERT_EQ(bad.size(), 1);
  EXPECT_EQ(bad[0].node + " " + bad[0].id, "n5 GPU-n1");
}

TEST_F(Delivered, ASlowGpuMustRegainItsSpeed) {
  add_to_n1(Stage::deep,
            failure(check_id::gpu_gemm, "gpu0", Action::drain,
                    "bf16 GEMM at 600 TFLOP/s, 20% below the median of 8 comparable GPUs (750)"));
  std::string& message = pass(Stage::deep, {"n1"}).run.nodes[0].findings[1].message;
  message = "bf16 GEMM at 660 TFLOP/s; not compared";
  EXPECT_EQ(outcome().decision(), Decision::rejected);
  message = "bf16 GEMM at 745 TFLOP/s; not compared";
  EXPECT_EQ(outcome().decision(), Decision::accepted);
  EXPECT_EQ(retests_in(outcome()).at(0).earlier, Status::fail);
}

TEST_F(Delivered, AMistakeInTheProfileIsUndoneByRepeatingTheStage) {
  add_to_n1(Stage::inventory, failure(check_id::gpu_count, "", Action::reboot));
  Attempt& again = pass(Stage::inventory, record.nodes);
  again.criteria = {{.what = "GPUs", .limit = "at least 1"}};
  EXPECT_EQ(outcome().decision(), Decision::rejected);
  again.is_repeat = true;
  EXPECT_EQ(outcome().decision(), Decision::accepted);
}

TEST_F(Delivered, ARetestThatCannotTellClearsNothing) {
  add_to_n1(Stage::storage, failure(check_id::storage_bench, "dataset-read", Action::retest));
  pass(Stage::storage, {"n1"}).run.nodes[0].findings = {
      {.check = check_id::host_reach, .status = Status::unknown}};
  EXPECT_EQ(outcome().decision(), Decision::rejected);
}

TEST_F(Delivered, AFaultThatWasSeenBeforeAnInterruptionCounts) {
  Attempt& cut = pass(Stage::burn, {"n1"});
  cut.interrupted = true;
  cut.run.nodes[0].findings = {failure(check_id::gpu_burn, "gpu0", Action::replace)};
  EXPECT_EQ(outcome().decision(), Decision::rejected);
  pass(Stage::burn, {"n1"});
  EXPECT_EQ(outcome().decision(), Decision::rejected);
}

TEST_F(Delivered, ACableHasOneVerdict) {
  Finding slow = failure(check_id::ib_ports, "ib0", Action::reseat);
  slow.status = Status::warn;
  add_to_n1(Stage::inventory, slow);
  add_to_n1(Stage::deep, slow);
  add_to_n1(Stage::deep,
            {.check = check_id::host_drift, .status = Status::warn, .cause = "ports", .component = "ports"});
  add_to_n1(Stage::cabling, failure("fabric.link", "ib0", Action::reseat));
  const std::vector<Listed> listed = findings_of(outcome().nodes[0]);
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[0].stages, (Strings{"inventory", "deep"}));
  EXPECT_EQ(std::ranges::min(listed, {}, [](const Listed& one) { return one.finding.status; }).finding.status,
            Status::fail);
}

TEST_F(Delivered, AFaultOfASwitchIsRetestedWithAllItsNodes) {
  first(Stage::fabric).run.findings.push_back(failure("fabric.uplinks", "leaf00", Action::none));
  EXPECT_EQ(outcome().decision(), Decision::rejected);
  pass(Stage::fabric, {"n1", "n2"});
  EXPECT_EQ(outcome().decision(), Decision::rejected);
  EXPECT_EQ(retest(), (Strings{"inventory 6", "fabric 6"}));
  EXPECT_EQ(outcome().decision(), Decision::accepted);
}

TEST_F(Delivered, AFaultOfASwitchStandsIfItsRetestCannotTell) {
  first(Stage::cabling).run.findings.push_back(failure("fabric.link", "leaf00 port 31", Action::reseat));
  for (Node& node : pass(Stage::cabling, record.nodes).run.nodes) node.findings[0].status = Status::unknown;
  EXPECT_EQ(outcome({.skipped = {Stage::cabling}}).decision(), Decision::rejected);
  EXPECT_EQ(retest(), (Strings{"inventory 8", "cabling 8"}));
  EXPECT_EQ(outcome().decision(), Decision::accepted);
}

TEST_F(Delivered, PartnersAreSoundFreeAndNear) {
  first(Stage::deep).run.nodes[4].findings.push_back(corruption());
  Strings partners = partners_for(outcome(), Stage::fabric, {"n6"}, {"n1", "n2", "n3", "n4", "n5", "n8"});
  std::ranges::sort(partners);
  EXPECT_EQ(partners, (Strings{"n3", "n4", "n8"}));
}

TEST_F(Delivered, OneBadNodeDoesNotSpoilTheCollectivesOfTheRest) {
  for (const std::string& bad : record.nodes) {
    const SweepOf sweep = [&](const Strings& names) {
      const bool spoiled = contains(names, bad);
      model::Run run{.fabric = {.trials = {{.nodes = names}}}};
      if (spoiled) run.findings.push_back(failure("fabric.data", "all_reduce", Action::none));
      for (const std::string& name : names)
        run.nodes.push_back(
            {.name = name, .findings = {{.status = spoiled ? Status::unknown : Status::pass}}});
      return run;
    };
    const model::Run run = sweep_without_spoilers(record.nodes, outcome(), sweep);
    EXPECT_TRUE(run.findings.empty());
    ASSERT_EQ(run.nodes.size(), 8);
    for (const Node& node : run.nodes)
      EXPECT_EQ(node.verdict(), node.name == bad ? Status::fail : Status::pass);
  }
}

TEST_F(Delivered, CollectivesThatFailEverywhereBlameNoNode) {
  const SweepOf sweep = [&](const Strings& names) {
    return model::Run{.nodes = {{.name = names[0]}},
                      .findings = {failure("fabric.data", "all_reduce", Action::none)},
                      .fabric = {.trials = {{.nodes = names}}}};
  };
  const model::Run run = sweep_without_spoilers(record.nodes, outcome(), sweep);
  EXPECT_EQ(run.findings.size(), 1);
  EXPECT_EQ(std::ranges::count(run.nodes, Status::fail, &Node::verdict), 0);
}

TEST_F(Delivered, ANodeThatJoinsLaterMustNotSlowTheAllReduce) {
  const auto all_reduce = [](const Strings& names, double bus) {
    return Trial{
        .nodes = names, .test = "all_reduce", .rows = {{.bytes = 1024, .out_of_place = Timing{.bus = bus}}}};
  };
  first(Stage::collectives).run.fabric.trials = {all_reduce(record.nodes, 400)};
  const SweepOf sweep = [&](const Strings& names) {
    model::Run run{.fabric = {.trials = {all_reduce(names, contains(names, "n3") ? 200 : 400)}}};
    for (const std::string& name : names) run.nodes.push_back({.name = name, .findings = {{}}});
    return run;
  };
  const Node spoiler = sweep_without_spoilers(record.nodes, outcome(), sweep).nodes.back();
  EXPECT_EQ(spoiler.name, "n3");
  EXPECT_TRUE(spoiler.findings.at(0).message.ends_with("50% below what 8 nodes reached before (400)"));
}

TEST_F(Delivered, ACableBetweenSwitchesIsNamedByBothItsEnds) {
  const Cabling cabling{
      .topology =
          {.switches = {{.name = "leaf", .guid = "0x1"}, {.name = "spine", .guid = "0x2", .level = 2}},
           .uplinks =
               {{.upper = 1, .lower_port = 31, .upper_port = 4, .defect = "runs at 1x", .link = "1xNDR"}}},
      .findings = {{{.check = "fabric.link",
                     .status = Status::fail,
                     .component = "leaf port 31",
                     .component_id = "0x1",
                     .message = "the cable to spine port 4 runs at 1x"}}}};
  model::Run run;
  add_cabling({}, cabling, run);
  first(Stage::cabling).run.findings = run.findings;
  EXPECT_EQ(bad_parts_of(outcome()).at(0).ends, (Strings{"leaf port 31 (0x1)", "spine port 4 (0x2)"}));
}

TEST(Order, LessMemoryThanItsLikeFailsUnlessTheProfileHasHadItsWord) {
  const Node warned{.findings = {{.check = check_id::host_drift, .status = Status::warn, .cause = "memory"}}};
  for (const auto& [profile, verdict] :
       {std::pair(Profile(), Status::fail), {{.memory_gib = 512}, Status::warn}}) {
    Node node = warned;
    hold_to_the_order(profile, node);
    EXPECT_EQ(node.verdict(), verdict);
  }
}

TEST(Criteria, EveryStageStatesItsLimitsInFull) {
  for (const Stage stage : all_stages) {
    EXPECT_FALSE(general_criteria(stage).empty());
    for (const Criterion& criterion : general_criteria(stage)) {
      EXPECT_FALSE(contains(criterion.limit, "{{")) << criterion.limit;
      EXPECT_FALSE(criterion.source.empty());
    }
  }
}

}  // namespace
}  // namespace muster::health::acceptance::acceptance_test
