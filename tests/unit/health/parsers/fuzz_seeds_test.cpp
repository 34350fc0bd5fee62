// Replays tests/fuzz/seeds. Files named found-* once broke their parser; the others are sound.

#include "fuzz/parsers.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "util/files.hpp"

namespace muster::fuzz::fuzz_seeds_test {
namespace {

TEST(Parsers, TakeTheirSeedsAndSurviveDamageToThem) {
  std::string folder = testing::TempDir() + "muster-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::mt19937 random(11);
  int seeds = 0;
  for (const Path& kind : Path(MUSTER_SEEDS).children()) {
    const Parser parser = parser_named(kind.name());
    for (const Path& seed : kind.children()) {
      SCOPED_TRACE(seed.str());
      const std::string bytes = *read_file(seed.str());
      const bool taken = try_parser(parser, bytes, folder);
      EXPECT_TRUE(taken || seed.name().starts_with("found-"));
      for (int round = 0; round < 10; ++round) {
        std::string damaged = bytes;
        damaged.replace(random() % bytes.size(), random() % 8, random() % 3, static_cast<char>(random()));
        try_parser(parser, damaged, folder);
      }
      ++seeds;
    }
  }
  std::filesystem::remove_all(folder);
  EXPECT_GT(seeds, 20);
}

}  // namespace
}  // namespace muster::fuzz::fuzz_seeds_test
