#include <gtest/gtest.h>

#include <random>

#include "health/history/outages.hpp"
#include "health/review/availability.hpp"
#include "health/review/wording.hpp"
#include "util/format.hpp"

namespace muster::health::availability_test {
namespace {

constexpr const char* ecc = "muster: gpu.ecc [quick] gpu3: 2 uncorrected memory errors";
constexpr const char* xid = "muster: kernel.xid [quick] gpu0: Xid 79";

/// The period of every test is from hour 0 to hour 100.
double hour(double count) { return 1'800'000'000 + (count * 3600); }

/// Nodes n1 to n4 with 8 GPUs each, all in service now. So there are 3,200 GPU-hours.
class Outages : public testing::Test {
 protected:
  Outages() {
    for (const char* name : {"n1", "n2", "n3", "n4"}) {
      evidence.present->push_back({name, Service::in, hour(100), hour(100), 0, "", 8});
      evidence.checked[name] = {hour(-500), hour(99), 8};
    }
  }

  void act(const char* action, const char* node, double at, const char* reason = "") {
    evidence.actions.push_back({hour(at), "ada", action, node, "", reason});
  }
  void hold_now(size_t index, double since, const char* reason) {
    StateSpan& span = evidence.present->at(index);
    span.service = Service::out;
    span.since = since;
    span.reason = reason;
  }
  void account_for_all() { evidence.accounting.coverage = {{{"n1", "n2", "n3", "n4"}, hour(-500), 0}}; }
  Availability figures() const { return availability_of(service_records(evidence), {hour(0), hour(100)}); }

  ServiceEvidence evidence{.now = hour(100), .present = std::vector<StateSpan>()};
};

TEST_F(Outages, NoRecordIsNotFullAvailability) {
  EXPECT_EQ(figures().basis, Basis::unknown);
  account_for_all();
  EXPECT_EQ(figures().basis, Basis::measured);
  EXPECT_EQ(figures().ratio(), 1);
}

TEST_F(Outages, DrainsAndResumesGiveAnUpperBound) {
  act("drain", "n3", -40, xid);
  act("resume", "n3", -30);
  act("drain", "n1", -10, ecc);
  act("resume", "n1", 10);
  act("drain", "n2.example.org", 20, xid);
  act("resume", "n2.example.org", 22);
  act("drain", "n1", 50, ecc);
  act("resume", "n1", 58);
  hold_now(3, hour(95), "fan [root@2027-01-15T08:00:00]");

  const Availability found = figures();
  EXPECT_EQ(found.basis, Basis::at_most);
  EXPECT_EQ(found.nodes, 4U);
  EXPECT_DOUBLE_EQ(found.total.gpu, 3200);
  EXPECT_DOUBLE_EQ(found.lost.gpu, 8 * (10 + 2 + 8 + 5));
  EXPECT_DOUBLE_EQ(found.ratio(), 0.9375);
  ASSERT_EQ(found.causes.size(), 3U);
  EXPECT_EQ(found.causes[0].cause, (OutageCause{"gpu.ecc", true}));
  EXPECT_DOUBLE_EQ(found.causes[0].lost.gpu, 144);
  EXPECT_EQ(found.causes[0].nodes, Strings{"n1"});
  EXPECT_EQ(found.causes[1].cause, (OutageCause{"fan", false}));
  EXPECT_EQ(found.causes[1].repairs.count, 0U);
  // The repairs took 20, 2 and 8 hours.
  EXPECT_EQ(found.repairs.count, 3U);
  EXPECT_DOUBLE_EQ(found.repairs.median, 8 * 3600);
  EXPECT_DOUBLE_EQ(found.repairs.mean, 10 * 3600);
  EXPECT_DOUBLE_EQ(found.repairs.p90, 20 * 3600);
  ASSERT_EQ(found.causes[0].by_step.size(), 100U);
  EXPECT_DOUBLE_EQ(found.causes[0].by_step[9].gpu, 8);
  EXPECT_DOUBLE_EQ(found.causes[0].by_step[10].gpu, 0);
}

TEST_F(Outages, OneOutageSeenByEverySourceCountsOnce) {
  account_for_all();
  act("drain", "n1", 10, ecc);
  act("reboot", "n1", 14);
  act("resume", "n1", 20);
  evidence.states = {{"n1", Service::out, hour(11), hour(13), hour(10), ecc, 8}};
  // Slurm's record starts when the node's last job ends, and starts again with the reboot.
  evidence.accounting.events = {{"n1", hour(12), hour(14), false, ecc},
                                {"n1", hour(14), hour(20), false, "reboot issued"}};
  const Availability found = figures();
  ASSERT_EQ(found.outages.size(), 1U);
  EXPECT_EQ(found.basis, Basis::measured);
  EXPECT_DOUBLE_EQ(found.lost.gpu, 80);
  EXPECT_DOUBLE_EQ(found.ratio(), 0.975);
}

TEST_F(Outages, AnEndThatNobodySawCountsOnlyAsFarAsItIsKnown) {
  act("drain", "n1", 10, ecc);
  evidence.states = {{"n1", Service::out, hour(12), hour(15), hour(10), ecc, 8}};
  act("drain", "n1", 60, ecc);
  act("resume", "n1", 61);
  const Availability found = figures();
  ASSERT_EQ(found.outages.size(), 2U);
  EXPECT_EQ(found.outages[0].outage.end, OutageEnd::unseen);
  EXPECT_DOUBLE_EQ(found.lost.node, 5 + 1);
  EXPECT_EQ(found.repairs.count, 1U);
}

TEST_F(Outages, ANewReasonDoesNotStartARepairAgain) {
  act("drain", "n1", 10, ecc);
  hold_now(0, hour(90), ecc);
  const Availability found = figures();
  ASSERT_EQ(found.outages.size(), 1U);
  EXPECT_EQ(found.outages[0].outage.end, OutageEnd::open);
  EXPECT_DOUBLE_EQ(found.lost.node, 90);
}

TEST_F(Outages, PoweredOffTimeIsNeitherLostNorAvailable) {
  account_for_all();
  evidence.present->push_back({"cloud1", Service::off, hour(100), hour(100), 0, "", 8});
  evidence.present->push_back({"login", Service::out, hour(100), hour(100), hour(1), "broken", 0});
  evidence.accounting.events = {{"n3", hour(-20), 0, true, "Powered down"},
                                {"n1", hour(30), hour(40), false, "Not responding"},
                                {"n1", hour(40), hour(90), true, "Powered down"}};
  const Availability found = figures();
  EXPECT_EQ(found.powered_off, (Strings{"cloud1", "n3"}));
  EXPECT_EQ(found.without_gpus, Strings{"login"});
  EXPECT_DOUBLE_EQ(found.total.node, 50 + 100 + 100);
  EXPECT_DOUBLE_EQ(found.lost.node, 10);
  EXPECT_EQ(found.causes.at(0).cause.name, "not responding");
  EXPECT_EQ(found.repairs.count, 0U);
}

TEST_F(Outages, NodesCountOnlyWhileTheyBelongToTheCluster) {
  evidence.accounting.coverage = {{{"n1", "n2", "n3", "old"}, hour(-500), hour(60)},
                                  {{"n1", "n2", "n3", "n4"}, hour(60), 0}};
  evidence.checked["old"] = {hour(-500), hour(50), 4};
  evidence.checked["laptop"] = {hour(-500), hour(50), 1};
  act("drain", "old", 50, ecc);
  const Availability found = figures();
  EXPECT_DOUBLE_EQ(found.total.gpu, (8 * (300 + 40)) + (4 * 60));
  EXPECT_EQ(found.outages.at(0).outage.end, OutageEnd::unseen);
}

TEST_F(Outages, ThePeriodStartsWithTheRecord) {
  evidence.checked.clear();
  hold_now(0, hour(90), ecc);
  const Availability found = figures();
  EXPECT_EQ(found.period.began, hour(90));
  EXPECT_DOUBLE_EQ(found.ratio(), 0.75);
  EXPECT_DOUBLE_EQ(found.recorded_share(), 0.25);
}

TEST_F(Outages, AWatchCoversOnlyTheTimeThatItRan) {
  History history(":memory:");
  const auto look = [&](int minute, Service service, bool watched) {
    const double time = hour(minute / 60.0);
    store_states(history,
                 {{"n1", service, time, time, 0, service == Service::out ? "cordoned" : "", 8, watched}});
  };
  for (int minute = 0; minute <= 600; ++minute)
    look(minute, minute >= 60 && minute < 180 ? Service::out : Service::in, true);
  for (const int minute : {601, 1000, 2000, 3000}) look(minute, Service::in, false);
  evidence.states = stored_states(history);
  EXPECT_EQ(evidence.states.size(), 4U);
  const Availability found = figures();
  EXPECT_NEAR(found.recorded.node, 601 / 60.0, 1e-6);
  EXPECT_NEAR(found.lost.node, 2, 1e-6);
  EXPECT_NEAR(found.repairs.median, 7200, 1e-3);
  EXPECT_EQ(found.basis, Basis::at_most);
}

/// Whatever part of the truth is on record, the figures do not make the cluster look worse than it was.
TEST_F(Outages, LossesAreExactWithAccountingAndNeverOverstatedWithout) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    evidence.actions.clear();
    evidence.accounting = {};
    cluster::NodeEvents truth;
    double lost = 0;
    for (size_t start = 1 + (random() % 9); start < 80; start += 11 + (random() % 9)) {
      const auto began = static_cast<double>(start);
      const auto length = static_cast<double>(1 + (random() % 9));
      lost += length;
      truth.events.push_back({"n1", hour(began), hour(began + length), false, ecc});
      if (random() % 3 == 0) continue;
      act("drain", "n1", began, ecc);
      if (random() % 2 == 0) act("resume", "n1", began + length);
    }
    EXPECT_LE(figures().lost.node, lost + 1e-9);
    evidence.accounting = truth;
    EXPECT_NEAR(figures().lost.node, lost, 0.01);
    EXPECT_EQ(figures().repairs.count, truth.events.size());
  }
}

TEST(ShareText, IsFullOnlyForTheWhole) {
  EXPECT_EQ(share_text(1, 2), "100%");
  EXPECT_EQ(share_text(0.9999999999, 2), "99.99%");
  EXPECT_EQ(share_text(0.29, 0), "29%");
  EXPECT_EQ(share_text(0.9375, 2), "93.75%");
}

constexpr std::string_view node_events =
    "|2027-01-01T00:00:00Z|2027-01-10T00:00:00Z||n[1-2]|Cluster Registered TRES\n"
    "|2027-01-10T00:00:00Z|2027-01-10T00:05:00Z|||slurmctld disconnect\n"
    "|2027-01-10T00:05:00Z|Unknown||n[1-3]|Cluster Registered TRES\n"
    "n2|2027-01-12T00:00:00Z|Unknown|DRAIN||fan | rack 4\n"
    "n3|2027-01-11T00:00:00Z|2027-01-11T06:00:00Z|IDLE~||Powered down\n";

TEST(NodeEvents, AreReadWithWhatTheyCover) {
  const double purged = *parse_iso_time("2027-01-05");
  const cluster::NodeEvents found = cluster::parse_node_events(node_events, purged);
  ASSERT_EQ(found.events.size(), 2U);
  EXPECT_TRUE(found.events[0].powered_off);
  EXPECT_EQ(found.events[0].ended - found.events[0].began, 6 * 3600);
  EXPECT_EQ(found.events[1].reason, "fan | rack 4");
  EXPECT_EQ(found.events[1].ended, 0);
  ASSERT_EQ(found.coverage.size(), 2U);
  EXPECT_EQ(found.coverage[0].began, purged);
  EXPECT_EQ(found.coverage[1].nodes, (Strings{"n1", "n2", "n3"}));

  EXPECT_EQ(cluster::events_kept_since("PurgeEventAfter        = NONE\nPurgeJobAfter = 1 days\n", 1e7), 0);
  EXPECT_EQ(cluster::events_kept_since("PurgeEventAfter        = 2 days*\n", 1e7), 1e7 - (2 * 86400));
}

TEST(NodeEvents, BannersChangeNothingAndDamageGivesNoImpossibleTimes) {
  std::string noisy = "Welcome\r\n\r\n";
  for (const std::string_view line : split(node_events, '\n')) noisy += fmt("{}\r\n", line);
  EXPECT_EQ(cluster::parse_node_events(noisy, 0).events.at(1).reason, "fan | rack 4");
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text(node_events);
    for (int change = 0; change < 4; ++change) text[random() % text.size()] = "|[]-\n0 9\xff"[random() % 9];
    for (const auto& event : cluster::parse_node_events(text, 0).events)
      EXPECT_TRUE(event.ended == 0 || event.ended >= event.began);
  }
}

}  // namespace
}  // namespace muster::health::availability_test
