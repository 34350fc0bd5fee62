#include "health/watch/webhook.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <future>

#include "util/format.hpp"
#include "util/http/server.hpp"

namespace muster::webhook_test {
namespace {

TEST(Webhook, KeepsTheLatestTenThousandChanges) {
  setenv("no_proxy", "*", 1);
  std::promise<std::string> first;
  std::atomic<int> calls = 0;
  const HttpServer server({}, [&](const HttpRequest& asked, HttpReply& reply) {
    if (calls++ == 0) first.set_value(asked.body);
    reply.send(200, "", "");
  });
  std::vector<health::Change> changes;
  for (int i = 0; i < 10'050; ++i) changes.push_back({.node = fmt("n{}", i)});

  health::Errors errors([](std::string_view /*text*/) {});
  health::Webhook webhook("http://" + server.address().text(), errors);
  webhook.send(changes);
  auto arrival = first.get_future();
  ASSERT_EQ(arrival.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  const std::string body = arrival.get();
  EXPECT_FALSE(contains(body, "\"n49\""));
  EXPECT_TRUE(contains(body, "\"n50\"") && contains(body, "\"n249\""));
  EXPECT_FALSE(contains(body, "\"n250\""));
}

}  // namespace
}  // namespace muster::webhook_test
