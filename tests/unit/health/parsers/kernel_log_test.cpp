#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "health/parsers/kernel/kernel_log.hpp"
#include "health/parsers/kernel/log_line.hpp"
#include "probe/gpu/kernels/abi.h"
#include "support/random_text.hpp"

namespace muster::kernel_log_test {
namespace {

TEST(KernelLogScanner, FindsEveryLineAtEveryAlignment) {
  const Strings faults{"NVRM: Xid (PCI:0000:3b:00): 79, x", "EDAC MC0: 1 UE x", "eth0: Link down",
                       "Out of memory: Kill"};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    health::KernelLogScanner scanner;
    double planted = 0;
    for (int block = 0; block < 5; ++block) {
      std::string text;
      for (int line = 0; line < 6; ++line) {
        const bool fault = random() % 2 == 0;
        text += (fault ? faults[random() % faults.size()] : random_text(random, 30, "NVRM: Xd(EDAC")) + "\n";
        planted += fault ? 1 : 0;
      }
      text.pop_back();
      scanner.feed(text);
    }
    double found = 0;
    auto by_host = scanner.finish();
    for (const Event& event : by_host[""]) found += event.count;
    ASSERT_EQ(found, planted);
  }
}

TEST(LogLine, AnyTextGivesAMessageWithinIt) {
  const Strings pieces{"[",
                       "]",
                       " ",
                       "Feb",
                       "Sun ",
                       "23",
                       "16:24:18",
                       "2025-01-21T02:21:33",
                       ",",
                       ";",
                       "kern  :warn  : ",
                       "<4>",
                       "1.5",
                       "kernel:"};
  std::mt19937 random(2);
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (size_t count = random() % 9; count > 0; --count) text += pieces[random() % pieces.size()];
    const health::LogLine line = health::parse_log_line(text);
    ASSERT_TRUE(trim(text).ends_with(line.message)) << text;
    ASSERT_TRUE(std::isfinite(line.time().seconds)) << text;
  }
}

TEST(ResultLayout, NamesTheRowAndColumnOfEveryIndex) {
  using namespace kernels;
  std::mt19937 random(3);
  for (int i = 0; i < 20000; ++i) {
    const auto index = static_cast<u32>(random() % gemm_elements);
    ASSERT_EQ(result_index(result_row(index), result_column(index)), index);
  }
}

TEST(WholeNumbers, SpanMinusThreeToThree) {
  std::set<int> seen;
  for (unsigned index = 0; index < 10000; ++index) seen.insert(kernels::whole_number(1, index));
  EXPECT_EQ(seen, (std::set{-3, -2, -1, 0, 1, 2, 3}));
}

}  // namespace
}  // namespace muster::kernel_log_test
