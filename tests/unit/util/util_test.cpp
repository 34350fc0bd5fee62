#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>

#include "probe/stuck.hpp"
#include "support/random_text.hpp"
#include "util/child.hpp"
#include "util/clock.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/pci_address.hpp"
#include "util/process.hpp"

namespace muster::util_test {
namespace {

TEST(Text, NumbersSurviveBeingWritten) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const double value = std::ldexp(static_cast<double>(static_cast<int64_t>(random())),
                                    static_cast<int>(random() % 200) - 100);
    std::string text;
    append_number(text, value);
    EXPECT_EQ(parse_number(text), value) << text;
  }
}

TEST(Text, OnlyASlipOrAUniqueBeginningGetsASuggestion) {
  EXPECT_EQ(closest_choice("chekc", {"burn", "check"}), "check");
  EXPECT_EQ(closest_choice("allreduse", {"all_gather", "all_reduce"}), "all_reduce");
  EXPECT_EQ(closest_choice("topo", {"train", "topology"}), "topology");
  EXPECT_EQ(closest_choice("qwen3", {"qwen3-30b", "qwen3-32b"}), std::nullopt);
  EXPECT_EQ(closest_choice("fp8", {"bf16", "fp16"}), std::nullopt);
  EXPECT_EQ(closest_choice("qwen3-8b", {"qwen3-32b"}), std::nullopt);
  EXPECT_EQ(closest_choice("reboot", {"report"}), std::nullopt);
  EXPECT_EQ(closest_choice("parallel.expert", {"parallel.tensor"}), std::nullopt);
  EXPECT_EQ(closest_choice("", {}), std::nullopt);
}

TEST(Text, PrintableIsValidAndStable) {
  std::mt19937 random(2);
  for (int i = 0; i < 2000; ++i) {
    const std::string shown = printable(random_text(random, 40));
    EXPECT_EQ(printable(shown), shown);
    for (std::string_view rest = shown; !rest.empty(); rest.remove_prefix(utf8_length(rest))) {
      ASSERT_NE(utf8_length(rest), 0U);
      ASSERT_GE(static_cast<unsigned char>(rest[0]), 0x20);
    }
  }
}

TEST(Text, NaturalOrderIsAStrictOrder) {
  std::mt19937 random(3);
  const auto name = [&] { return random_text(random, 5, "a0019."); };
  for (int i = 0; i < 20000; ++i) {
    const std::string a = name();
    const std::string b = name();
    const std::string c = name();
    ASSERT_EQ(natural_less(a, b) + natural_less(b, a), a != b) << a << " " << b;
    ASSERT_FALSE(natural_less(a, b) && natural_less(b, c) && !natural_less(a, c))
        << a << " " << b << " " << c;
  }
  EXPECT_TRUE(natural_less("gpu2", "gpu10"));
  EXPECT_TRUE(natural_less("535.54.03", "535.104.05"));
}

TEST(Clock, TimesSurviveBeingWritten) {
  std::mt19937 random(4);
  for (int i = 0; i < 2000; ++i) {
    const auto time = static_cast<double>(random());
    EXPECT_EQ(parse_iso_time(iso_time(time)), time);
  }
  EXPECT_EQ(parse_iso_time("1970-01-02T01:00:00,5+01:00"), 86400);
  EXPECT_FALSE(parse_iso_time("2026-02-30"));
  EXPECT_EQ(iso_time(1.7e19), "9999-12-31T23:59:59Z");
}

TEST(Clock, Durations) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("90"), 90s);
  for (const char* bad : {"", "m", "-5", "5x", "1h30", "nan"}) EXPECT_FALSE(parse_duration(bad)) << bad;
}

TEST(PciAddress, EverySpellingBecomesOne) {
  for (const char* text : {"0000:3b:00.0", "00000000:3B:00.0", "0000:3b:00): 79"})
    EXPECT_EQ(pci_address(text), "0000:3b:00.0");
  EXPECT_EQ(pci_address("10000:01:00.1"), "10000:01:00.1");
  EXPECT_EQ(pci_address("16:24:18"), "");
}

TEST(HostList, Folds) {
  EXPECT_EQ(fold_names({"gpu02", "login", "gpu01", "gpu04", "gpu01"}), "gpu[01-02,04],login");
  EXPECT_EQ(fold_names({"n9", "n10", "a1.x", "a2.x"}), "a[1-2].x,n[9-10]");
}

TEST(Process, ArgumentsAndInputArriveUnchanged) {
  const std::string input(300000, 'x');
  const auto done =
      run_program({"sh", "-c", "printf %s \"$1\" >&2; cat; exit 3", "sh", "a $b; 'c'"}, 30s, input);
  ASSERT_TRUE(done);
  EXPECT_EQ(done->output, input);
  EXPECT_EQ(done->errors, "a $b; 'c'");
  EXPECT_EQ(done->exit_code, 3);
  EXPECT_TRUE(run_program({"no-such-program"}, 1s).error().absent());
}

TEST(Process, TheDeadlineEndsTheWholeGroup) {
  const auto done = run_program({"sh", "-c", "sleep 60 & echo $!; wait"}, 0.5s);
  ASSERT_TRUE(done && done->timed_out);
  const Path stat(fmt("/proc/{}/stat", trim(done->output)));
  for (int i = 0; i < 500 && stat.exists() && !contains(stat.text(), ") Z"); ++i) sleep_for(10ms);
  EXPECT_TRUE(!stat.exists() || contains(stat.text(), ") Z"));
}

TEST(Process, OutputPastTheLimitIsAFailure) {
  const auto done = run_program({"cat", "/dev/zero"}, 120s);
  ASSERT_TRUE(done);
  EXPECT_EQ(done->failure(), "it printed more than 256 MiB");
}

TEST(Stuck, ANoteLastsAsLongAsItsProcess) {
  auto sleeper = Child::fork();
  ASSERT_TRUE(sleeper);
  while (sleeper->pid() == 0) pause();
  const std::string job = fmt("test {}", sleeper->pid());
  probe::note_stuck(job, sleeper->pid());
  EXPECT_EQ(probe::still_stuck(job), sleeper->pid());
  EXPECT_FALSE(probe::still_stuck(job + " other"));
  sleeper->signal(SIGKILL);
  ASSERT_TRUE(sleeper->wait(10s));
  EXPECT_FALSE(probe::still_stuck(job));
}

}  // namespace
}  // namespace muster::util_test
