#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include <random>

#include "mcp/results.hpp"
#include "mcp/texts.hpp"

namespace muster::mcp::mcp_test {
namespace {

std::string mixture(std::mt19937& random, const Strings& pieces, size_t most) {
  std::string text;
  for (size_t left = random() % most; left > 0; --left) text += pieces[random() % pieces.size()];
  return text;
}

Json random_value(std::mt19937& random, int depth) {
  const auto kind = random() % (depth == 0 ? 2 : 4);
  if (kind == 0) return random();
  if (kind == 1)
    return mixture(random, {"a", "é", "\"", "\x01", "\xff", "\n"}, random() % 8 == 0 ? 3000 : 20);
  Json value = kind == 2 ? Json::array() : Json::object();
  for (size_t i = random() % (kind == 2 ? 20 : 5); i > 0; --i)
    (kind == 2 ? value.emplace_back() : value[std::to_string(i)]) = random_value(random, depth - 1);
  return value;
}

/// The same members and types, with only the ends of strings and lists missing.
bool is_start_of(const Json& part, const Json& whole) {
  if (part.type() != whole.type()) return false;
  if (whole.is_string()) return whole.get<std::string>().starts_with(part.get<std::string>());
  if (whole.is_array())
    return part.size() <= whole.size() && std::equal(part.begin(), part.end(), whole.begin(), is_start_of);
  if (whole.is_object()) return std::equal(part.begin(), part.end(), whole.begin(), whole.end(), is_start_of);
  return part == whole;
}

TEST(Mcp, AResultIsCutOnlyPastTheLimitAndKeepsItsShape) {
  std::mt19937 random(8);
  int cut = 0;
  for (int round = 0; round < 100; ++round) {
    const Json whole{{"a", random_value(random, 3)}, {"b", random_value(random, 2)}, {"truncated", false}};
    Json result = whole;
    fit_result(result, 4096);
    ASSERT_LE(json_text(result).size(), 4096);
    ASSERT_EQ(result["truncated"] == true, json_text(whole).size() > 4096);
    ASSERT_TRUE(is_start_of(result["a"], whole["a"]) && is_start_of(result["b"], whole["b"]));
    cut += result.contains("cut") ? 1 : 0;
  }
  EXPECT_GT(cut, 10);
}

TEST(Mcp, MaskingHidesATokenWhateverSurroundsItAndKeepsTheLines) {
  std::mt19937 random(8);
  const Strings pieces{"token", "password", "=", ": ",     "\"",   "'",   " ",
                       "\n",    "\r",       "x", "Bearer", "\xff", "eyJ", "--"};
  for (int round = 0; round < 2000; ++round) {
    const std::string text =
        mixture(random, pieces, 12) + "\nHF_TOKEN=Zx9Zx9Zx9Zx9Zx9Zx9 " + mixture(random, pieces, 12);
    const std::string masked = mask_secrets(text);
    ASSERT_FALSE(contains(masked, "Zx9")) << text;
    ASSERT_EQ(std::ranges::count(masked, '\n'), std::ranges::count(text, '\n'));
  }
}

}  // namespace
}  // namespace muster::mcp::mcp_test
