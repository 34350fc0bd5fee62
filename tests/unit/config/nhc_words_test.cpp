// The words of a line of an NHC file.

#include "config/nhc_words.hpp"

#include <gtest/gtest.h>

#include <random>

#include "config/nhc_stock.hpp"
#include "model/records.hpp"
#include "util/error.hpp"

namespace muster::config::nhc_words_test {
namespace {

std::string random_word(std::mt19937& random) {
  constexpr std::string_view letters = "ab1 \t'\"\\$#;|(){}`=-%/";
  std::string word(random() % 8, ' ');
  for (char& c : word) c = letters[random() % letters.size()];
  return word;
}

TEST(NhcWords, WhatIsQuotedForAShellComesBackAsItWas) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Strings words{random_word(random), random_word(random), random_word(random)};
    const NhcWords read = split_nhc_words(shell_words(words) + " # it's a comment", {{"a", "x"}});
    EXPECT_EQ(read.words, words);
    EXPECT_FALSE(read.needs_shell) << shell_words(words);
  }
}

TEST(NhcWords, AVariableIsSplitOnlyOutsideQuotesAndAssignments) {
  EXPECT_EQ(split_nhc_words(R"($a "${a}" '$a' b=$a)", {{"a", "x ;"}}).words,
            (Strings{"x", ";", "x ;", "$a", "b=x ;"}));
}

TEST(NhcWords, AnyLineIsRefusedOrReachesTheProbeWhole) {
  std::mt19937 random(2);
  const Strings starts{"check_ps_service -u ", "check_fs_mount ", "check_cmd_output -e ",
                       "check_ps_loadavg "};
  int sent = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string line =
        starts[random() % starts.size()] + random_word(random) + " " + random_word(random);
    std::optional<NhcCheck> check;
    try {
      check = read_stock_check(split_nhc_words(line, {}));
    } catch (const InputError&) {
      continue;
    }
    if (!check) continue;
    const auto request = decode_request(encode_request(CheckRequest{.nhc_lines = {*check}}));
    const NhcCheck arrived = std::get<CheckRequest>(request.value_or(CheckRequest())).nhc_lines.at(0);
    EXPECT_EQ(arrived.options, check->options) << line;
    EXPECT_EQ(arrived.operands, check->operands) << line;
    ++sent;
  }
  EXPECT_GT(sent, 50);
}

}  // namespace
}  // namespace muster::config::nhc_words_test
