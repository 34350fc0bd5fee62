#include "probe/host/log_follower.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <random>

#include "util/format.hpp"

namespace muster::log_follower_test {
namespace {

TEST(LogFollower, TheEndsOfAGrowingLogGiveEachLineOnce) {
  std::mt19937 random(8);
  constexpr size_t kept = 10;
  Strings lines;
  std::string last_line;
  std::string given;
  for (int look = 0; look < 300; ++look) {
    for (size_t added = random() % (kept + 1); added > 0; --added)
      lines.push_back(fmt("<4>[{:12.6f}] the same again\n", static_cast<double>(lines.size())));
    const auto shown = static_cast<ptrdiff_t>(std::min(kept, lines.size()));
    given += probe::lines_since(last_line, join({lines.end() - shown, lines.end()}, ""));
  }
  EXPECT_EQ(given, join(lines, ""));
}

TEST(LogFollower, OnlyWholeNewLinesAreNewsAndAFloodIsNewsOnce) {
  std::string root = testing::TempDir() + "muster-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const std::string folder = root + "/dev";
  const std::string path = folder + "/kmsg";
  mkdir(folder.c_str(), 0700);
  const auto log = [&](std::string_view text) { std::ofstream(path, std::ios::app) << text; };
  const auto xid = [](int code) {
    return fmt("4,{},1,-;NVRM: Xid (PCI:0000:1a:00): {}, pid=1, x\n", 200 - code, code);
  };
  log(xid(48));
  const CheckRequest request{.root = root};
  probe::LogFollower follower{probe::Machine(request)};
  const auto codes = [&] {
    std::vector<int> found;
    for (const Event& event : follower.news()) found.push_back(event.code);
    return found;
  };

  log(xid(119).substr(0, 39));
  EXPECT_TRUE(codes().empty());
  log(xid(119).substr(39) + xid(13));
  EXPECT_EQ(codes(), (std::vector{119, 13}));
  log(xid(13) + xid(79));
  EXPECT_EQ(codes(), std::vector{79});
  follower.forget();
  log(xid(13));
  EXPECT_EQ(codes(), std::vector{13});
  for (const std::string& made : {path, folder, root}) std::remove(made.c_str());
}

}  // namespace
}  // namespace muster::log_follower_test
