// Journals between histories, and the incidents that come of them.

#include "health/history/journal.hpp"

#include <gtest/gtest.h>

#include <random>

#include "health/history/journal_index.hpp"
#include "health/repair/incidents.hpp"
#include "model/journal_file.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::journal_test {
namespace {

using health::History;
using health::JournalForm;

const double journal_start = wall_seconds() - (30 * 86400);

Finding fault(const char* check, const std::string& component, Action action = Action::reboot) {
  return {.check = check,
          .status = Status::fail,
          .cause = "broken",
          .action = action,
          .component = component,
          .component_id = component,
          .message = "it broke"};
}

/// A check of a node with two GPUs, so many minutes after the start. The checks that it does not fail, it
/// passes.
Run hook_run(double minutes, std::vector<Finding> faults = {}, const std::string& boot = "boot-1",
             const std::string& name = "n1") {
  Run run{.id = fmt("20260101-{:06}-{}", static_cast<int>(minutes), name),
          .started = journal_start + (60 * minutes),
          .command = "check",
          .via = Backend::local,
          .of_live_nodes = true};
  Node& node = run.nodes.emplace_back(Node{.name = name, .findings = std::move(faults)});
  node.observed.host().add_text(metric::boot_id, boot);
  for (const char* gpu : {"gpu0", "gpu1"}) {
    Part& part = node.observed.part(PartKind::gpu, gpu);
    part.identity = fmt("GPU-{}-{}", name, gpu);
    part.add(metric::gpu_shown, 1);
  }
  for (const char* check : {"kernel.xid", "gpu.count", "gpu.ecc", "nvlink.links"}) {
    if (std::ranges::count(node.findings, Symbol(check), &Finding::check) == 0)
      node.findings.push_back({.check = check, .message = "sound"});
  }
  return run;
}

void store(History& history, Run run) { history.store(run, {.runs = 10}); }

void act(History& history, double minutes, const char* action, const std::string& run = "") {
  health::store_action(history.database(), {journal_start + (60 * minutes), "ada", action, "n1", run, "why"});
}

std::string text_of(History& history, JournalForm form = JournalForm::note, const std::string& node = "n1") {
  return health::journal_text(health::journal_of(history, node, form), form);
}

void merge(History& history, const std::string& text, const std::string& node = "n1") {
  const Expected<health::Journal> journal = health::read_journal(text, node);
  ASSERT_TRUE(journal) << journal.error();
  history.database().transaction([&] { health::merge_journal(history, *journal); });
}

/// Each incident as its identity and the minutes of its first sighting, its last and its end.
Strings story_of(History& history) {
  const auto minutes = [](double time) { return time == 0 ? -1 : std::lround((time - journal_start) / 60); };
  Strings story;
  for (const Incident& incident : health::incidents(history, {}))
    story.push_back(fmt("{} {} {} {}", incident.identity, minutes(incident.first_seen),
                        minutes(incident.last_seen), minutes(incident.ended)));
  return story;
}

TEST(Incidents, OneFaultIsOneHoweverManyChecksAndRunsSeeIt) {
  History history(":memory:");
  store(history, hook_run(0, {fault("kernel.xid", "gpu1")}));
  const std::vector lost{fault("nvlink.links", "gpu0"), fault("gpu.count", ""), fault("gpu.count", "gpu1"),
                         fault("kernel.xid", "gpu1")};
  store(history, hook_run(5, lost));
  auto burn = hook_run(10, lost);
  burn.command = "burn";
  burn.level = Level::burn;
  store(history, burn);
  EXPECT_EQ(story_of(history), Strings{"GPU-n1-gpu1 0 10 -1"});
  EXPECT_EQ(health::incidents(history, {})[0].checks, (Strings{"kernel.xid", "gpu.count", "nvlink.links"}));
}

TEST(Incidents, AnotherPartAnotherBootAndARelapseAreEachANewOne) {
  History history(":memory:");
  store(history, hook_run(0, {fault("gpu.ecc", "gpu0"), fault("kernel.xid", "gpu1")}));
  store(history, hook_run(5, {fault("kernel.xid", "gpu1")}, "boot-2"));
  store(history, hook_run(10, {}, "boot-2"));
  store(history, hook_run(15, {fault("kernel.xid", "gpu1")}, "boot-2"));
  EXPECT_EQ(story_of(history), (Strings{"GPU-n1-gpu0 0 0 10", "GPU-n1-gpu1 0 0 10", "GPU-n1-gpu1 5 5 10",
                                        "GPU-n1-gpu1 15 15 -1"}));
  EXPECT_EQ(health::incidents(history, {.since = journal_start + (60 * 11)}).size(), 1U);
  EXPECT_TRUE(health::incidents(history, {.nodes = {"n2"}}).empty());
}

TEST(Incidents, APassThatProvesNothingEndsNone) {
  History history(":memory:");
  store(history, hook_run(0, {fault("gpu.ecc", "gpu0", Action::replace)}));
  store(history, hook_run(5));
  store(history, hook_run(10, {fault("gpu.ecc", "gpu0", Action::replace)}));
  EXPECT_EQ(story_of(history), Strings{"GPU-n1-gpu0 0 10 -1"});
}

TEST(Incidents, ALostGpuKeepsTheIdentityThatItHad) {
  History history(":memory:");
  store(history, hook_run(0));
  auto lost = hook_run(5, {fault("gpu.count", "gpu1")});
  lost.nodes[0].observed.part(PartKind::gpu, "gpu1").identity.clear();
  store(history, lost);
  EXPECT_EQ(story_of(history), Strings{"GPU-n1-gpu1 5 5 -1"});
}

TEST(Journal, AHealthyNodeHasNone) {
  History history(":memory:");
  store(history, hook_run(0));
  EXPECT_EQ(text_of(history), "");
}

TEST(Journal, RepeatsOfACheckAreFoldedAndAreNoNews) {
  History hook(":memory:");
  for (int run = 0; run < 60; ++run) store(hook, hook_run(5 * run, {fault("kernel.xid", "gpu1")}));
  store(hook, hook_run(300, {}, "boot-2"));
  const std::string first = text_of(hook);
  for (int run = 61; run < 120; ++run) store(hook, hook_run(5 * run, {}, "boot-2"));
  EXPECT_EQ(digest_in(text_of(hook)), digest_in(first));
  EXPECT_LE(hook.list().size(), 14U);

  History login(":memory:");
  merge(login, text_of(hook));
  EXPECT_LE(login.list().size(), 4U);
  EXPECT_EQ(story_of(login), Strings{"GPU-n1-gpu1 0 295 300"});
  EXPECT_EQ(story_of(hook), story_of(login));
}

TEST(Journal, NeitherTheOrderOfMergingNorRepeatsMatter) {
  std::mt19937 random(20);
  for (int round = 0; round < 8; ++round) {
    History hook(":memory:");
    Strings texts;
    bool failing = true;
    for (int run = 0; run < 24; ++run) {
      store(hook, hook_run(5 * run, failing ? std::vector{fault("gpu.ecc", "gpu0", Action::drain)}
                                            : std::vector<Finding>()));
      if (random() % 6 == 0) act(hook, (5 * run) + 1, "reboot");
      if (random() % 4 == 0) failing = !failing;
      texts.push_back(text_of(hook, random() % 2 == 0 ? JournalForm::note : JournalForm::file));
    }
    texts = texts + texts;
    std::ranges::shuffle(texts, random);
    History login(":memory:");
    for (const std::string& text : texts) merge(login, text);
    EXPECT_EQ(story_of(login), story_of(hook)) << round;
    EXPECT_EQ(login.actions().size(), hook.actions().size()) << round;
  }
}

TEST(Journal, AFullNoteKeepsTheDrainThatHoldsTheNode) {
  History hook(":memory:");
  const auto first = hook_run(0, {fault("gpu.ecc", "gpu0", Action::replace)});
  store(hook, first);
  act(hook, 1, "drain", first.id);
  std::mt19937_64 random(3);
  for (int run = 1; run < 70; ++run) {
    Finding noisy = fault("kernel.xid", "gpu1");
    for (int word = 0; word < 30; ++word) noisy.message += fmt("{:x}", random());
    store(hook, hook_run(5 * run, {noisy}, fmt("boot-{}", run)));
  }
  const std::string text = text_of(hook);
  EXPECT_LE(text.size(), 8000U);
  History login(":memory:");
  merge(login, text);
  EXPECT_EQ(login.load(first.id).nodes[0].findings[0].action, Action::replace);
  EXPECT_EQ(login.actions().at(0).action, "drain");
  EXPECT_EQ(login.list().at(0).id, hook.list().at(0).id);
}

TEST(Journal, RunsOfTwoHooksThatDrewOneIdStayApart) {
  History login(":memory:");
  for (const std::string name : {"n1", "n2"}) {
    History hook(":memory:");
    auto run = hook_run(name == "n1" ? 0 : 0.01, {fault("kernel.xid", "gpu1")}, "boot-1", name);
    run.id = "20260101-000000-abcd";
    store(hook, run);
    for (int repeat = 0; repeat < 2; ++repeat) merge(login, text_of(hook, JournalForm::note, name), name);
  }
  EXPECT_EQ(login.list().size(), 2U);
  EXPECT_EQ(story_of(login).size(), 2U);
}

TEST(Journal, SpeaksOnlyForItsOwnNodeAndNotForTheFuture) {
  History hook(":memory:");
  store(hook, hook_run(0, {fault("kernel.xid", "gpu1")}));
  store(hook, hook_run(31 * 24 * 60));
  act(hook, 31 * 24 * 60, "repair");
  EXPECT_EQ(health::read_journal(text_of(hook), "n10").error(), "it is of 'n1'");
  History login(":memory:");
  merge(login, text_of(hook), "n1.cluster.local");
  EXPECT_EQ(story_of(login), Strings{"GPU-n1-gpu1 0 0 -1"});
  EXPECT_TRUE(login.actions().empty());
}

TEST(Journal, DamageIsAnErrorAndNeverACrash) {
  History hook(":memory:");
  store(hook, hook_run(0, {fault("kernel.xid", "gpu1")}));
  const std::string whole = text_of(hook);
  EXPECT_EQ(health::read_journal("muster-journal/2:ab:cd", "n1").error(), "it is from a newer muster");
  for (size_t length = 0; length < whole.size() - 3; length += 5)
    EXPECT_FALSE(health::read_journal(whole.substr(0, length), "n1")) << length;
  std::mt19937 random(7);
  size_t refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string text = whole;
    text[40 + (random() % (text.size() - 40))] = static_cast<char>('A' + (random() % 26));
    if (health::read_journal(text, "n1")) {
      merge(hook, text);
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, 250U);
}

}  // namespace
}  // namespace muster::journal_test
