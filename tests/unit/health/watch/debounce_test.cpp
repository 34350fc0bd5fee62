#include "health/watch/debounce.hpp"

#include <gtest/gtest.h>

#include <random>

namespace muster::debounce_test {
namespace {

const Finding sound{"gpu.ecc", Status::pass};
const Finding faulty{"gpu.ecc", Status::fail, "uncorrected", Action::reset, "gpu3"};
const Finding hot{"gpu.temperature", Status::warn, "hot", Action::watch, "gpu3"};
const Finding logged{"kernel.xid", Status::fail, "xid-79", Action::reboot, "gpu3"};
const Finding unreached{"host.reach", Status::unknown, "timeout", Action::retest};
const Finding hung{"gpu.driver", Status::unknown, "timeout", Action::retest, "gpu3"};

std::vector<Finding> survey_of(char letter) {
  switch (letter) {
    case 'F':
      return {faulty};
    case 'X':
      return {sound, logged};
    case '?':
      return {unreached};
    case 'b':
      return {{"host.cpu", Status::pass}, {"gpu.ecc", Status::skip, "denied"}};
    case 'h':
      return {sound, hung};
    default:
      return {sound};
  }
}

char verdict_of(const std::vector<Finding>& findings) {
  return name_of(Node{.findings = findings}.verdict())[0];
}

/// The first letter of the verdict after each survey.
std::string verdicts(int surveys, std::string_view letters) {
  health::Debouncer debouncer(surveys);
  std::string found;
  for (const char letter : letters) found += verdict_of(debouncer.take(survey_of(letter), true).shown);
  return found;
}

TEST(Debounce, IgnoresABlipAndHoldsAFlap) {
  EXPECT_EQ(verdicts(2, ".F...F..."), "ppppppppp");
  EXPECT_EQ(verdicts(2, ".F.F.F..F...."), "pppffffffffpp");
  EXPECT_EQ(verdicts(1, ".F.F."), "pfpfp");
}

TEST(Debounce, BelievesTheFirstSurveyTheLogAndSilenceAtOnce) {
  EXPECT_EQ(verdicts(3, "F"), "f");
  EXPECT_EQ(verdicts(3, ".X"), "pf");
  EXPECT_EQ(verdicts(3, ".?"), "pu");
}

TEST(Debounce, SilenceClearsNoFault) {
  EXPECT_EQ(verdicts(2, "FF?????..."), "fffffffffp");
  EXPECT_EQ(verdicts(2, "FFhhhhh..."), "fffffffffp");
  EXPECT_EQ(verdicts(2, "FFbbbbb..."), "fffffffffp");
}

TEST(Debounce, ANodeFirstReachedWithAFaultIsNeverCalledFit) {
  for (const int surveys : {1, 2, 3, 7}) EXPECT_FALSE(contains(verdicts(surveys, "?FFFFFFFF"), "p"));
}

TEST(Debounce, ActsOnlyOnWhatTwoSurveysShow) {
  health::Debouncer debouncer(2);
  EXPECT_FALSE(debouncer.take({logged}, true).confirmed);
  EXPECT_FALSE(debouncer.take({logged}, false).confirmed);
  EXPECT_TRUE(debouncer.confirmed_failures().empty());
  EXPECT_TRUE(debouncer.take({logged}, true).confirmed);
  EXPECT_EQ(debouncer.confirmed_failures().size(), 1);
  EXPECT_FALSE(debouncer.take({logged}, true).confirmed);
  debouncer.take({unreached}, true);
  EXPECT_TRUE(debouncer.confirmed_failures().empty());
}

TEST(Debounce, AWarningThatBecomesAFailureIsNotAnnouncedAsCleared) {
  health::Debouncer debouncer(1);
  debouncer.take({hot}, true);
  Finding worse = hot;
  worse.status = Status::fail;
  const auto outcome = debouncer.take({worse}, true);
  EXPECT_EQ(outcome.raised.size(), 1);
  EXPECT_EQ(outcome.cleared.size(), 0);
  EXPECT_EQ(outcome.shown.size(), 1);
}

TEST(Debounce, WhatIsShownIsWhatWasAnnouncedAndLastingStatesWin) {
  std::mt19937 random(8);
  for (int trial = 0; trial < 200; ++trial) {
    const int surveys = 1 + (trial % 4);
    health::Debouncer debouncer(surveys);
    ptrdiff_t standing = 0;
    const auto take = [&](char letter, bool counts) {
      const auto outcome = debouncer.take(survey_of(letter), counts);
      standing += std::ssize(outcome.raised) - std::ssize(outcome.cleared);
      EXPECT_EQ(standing, std::ranges::count_if(outcome.shown,
                                                [](const Finding& f) { return f.status > Status::pass; }));
      return verdict_of(outcome.shown);
    };
    for (int step = 0; step < 30; ++step) take(".FX?h"[random() % 5], random() % 4 != 0);
    for (int step = 1; step < surveys; ++step) take('F', true);
    EXPECT_EQ(take('F', true), 'f');
    for (int step = 1; step < (2 * surveys) - 1; ++step) EXPECT_EQ(take('.', true), 'f');
    EXPECT_EQ(take('.', true), 'p');
  }
}

}  // namespace
}  // namespace muster::debounce_test
