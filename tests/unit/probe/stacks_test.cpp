#include "probe/ranks/stacks.hpp"

#include <gtest/gtest.h>

#include "util/format.hpp"

namespace muster::probe::stacks_test {
namespace {

TEST(Stacks, PutTheBackwardPassInsideTheMainThread) {
  const Stacks stacks = parse_stacks(
      "py-spy> Sampling process 50 times a second.\n"
      "thread (7): MainThread;<module> (/w/a (1).py:9);_engine_run_backward (/torch/autograd/graph.py:979) "
      "40\n"
      "thread (8): Thread-1;Thread._bootstrap (/lib/threading.py:1032);wait (/lib/threading.py:355) 40\n"
      "thread (9);hook (/w/model.py:4) 30\n"
      "thread (10) 40\n",
      7);
  ASSERT_EQ(stacks.size(), 2U);
  EXPECT_EQ(stacks[0].count, 30);
  EXPECT_EQ(stacks[0].frames,
            (std::vector<StackFrame>{{"hook", "/w/model.py", 4},
                                     {"_engine_run_backward", "/torch/autograd/graph.py", 979},
                                     {"<module>", "/w/a (1).py", 9}}));
  EXPECT_EQ(stacks[1].count, 10);
}

TEST(Stacks, FindTheMainThreadOfAnOldPython) {
  const Stacks stacks =
      parse_stacks("thread (0x7F01);<module> (a.py:2) 5\nthread (0x7F02);run (a.py:9) 5\n", 7);
  ASSERT_EQ(stacks.size(), 1U);
  EXPECT_EQ(stacks[0].frames[0].line, 2);
}

TEST(Stacks, StaySmallAndKeepEverySampleAndTheProgramsCall) {
  std::string output;
  for (int line = 1; line <= 100; ++line) {
    output += "thread (7);step (/w/train.py:3)";
    for (int depth = 0; depth < 200; ++depth) output += fmt(";call (/site-packages/module.py:{})", line);
    output += " 1\n";
  }
  size_t frames = 0;
  int samples = 0;
  for (const StackCount& stack : parse_stacks(output, 7)) {
    frames += stack.frames.size();
    samples += stack.count;
    EXPECT_EQ(stack.frames.back().function, "step");
  }
  EXPECT_EQ(samples, 100);
  EXPECT_LT(frames, 800U);
}

}  // namespace
}  // namespace muster::probe::stacks_test
