#include "util/secrets.hpp"

#include <gtest/gtest.h>

#include <random>

namespace muster::secrets_test {
namespace {

TEST(MaskCredentials, HidesARandomSecretInEveryForm) {
  const Strings forms{"HF_TOKEN=@X@",
                      "login failed, password: @X@ (401)",
                      R"({"api_key": "@X@"})",
                      "curl --hf-token @X@ -s",
                      "Authorization: Bearer @X@",
                      "postgres://ada:@X@@db/x",
                      "https://a.example/c?sv=1&sig=@X@&sp=r",
                      "bad token @X@",
                      "rejected hf_@X@."};
  std::mt19937 random(1);
  constexpr std::string_view alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  for (int round = 0; round < 200; ++round) {
    std::string secret = "7";
    for (size_t length = 20 + (random() % 40); secret.size() < length;)
      secret += alphabet[random() % alphabet.size()];
    for (std::string line : forms) {
      line.replace(line.find("@X@"), 3, secret);
      EXPECT_FALSE(contains(mask_credentials(line), secret.substr(1, 8))) << line;
    }
  }
}

TEST(MaskCredentials, KeepsTheTextAroundASecret) {
  EXPECT_EQ(mask_credentials("GET https://ada:p@ss@host/a?token=abc&b=1: 403"),
            "GET https://ada:***@host/a?token=***&b=1: 403");
  EXPECT_EQ(mask_credentials("password='two words' user=ada"), "password='***' user=ada");
}

TEST(MaskCredentials, LeavesInnocentTextAlone) {
  for (const char* line :
       {"the token expired yesterday", "password authentication failed", "http://host:8080/a@b",
        "eos_token=</s> tokens: 5", "hf_transfer_is_not_installed", "token=", "é: 温度 90 °C", ""})
    EXPECT_EQ(mask_credentials(line), line);
}

}  // namespace
}  // namespace muster::secrets_test
