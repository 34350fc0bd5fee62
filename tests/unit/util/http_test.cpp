#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <atomic>
#include <latch>
#include <random>

#include "util/clock.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/http/server.hpp"

namespace muster::http_test {
namespace {

class Client {
 public:
  explicit Client(const HttpServer& server, std::string_view bytes = "")
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(server.address().port)), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    write_all(socket_.get(), bytes);
  }

  void finish_sending() { shutdown(socket_.get(), SHUT_WR); }
  /// All that has come, once that holds `marker` or the server has closed.
  const std::string& read(std::string_view marker = "\x01") {
    while (!contains(got_, marker) && read_some(socket_.get(), got_)) {
    }
    return got_;
  }

 private:
  Fd socket_;
  std::string got_;
};

std::string request(std::string_view line, std::string_view rest = "\r\n") {
  return fmt("{} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{}", line, rest);
}

std::string ask(const HttpServer& server, std::string_view bytes) { return Client(server, bytes).read(); }
std::string status(const std::string& reply) { return reply.substr(9, 3); }

void echo(const HttpRequest& asked, HttpReply& reply) {
  if (asked.path == "/throw") throw std::runtime_error("broken");
  if (asked.path == "/silent") return;
  reply.send(200, "text/plain",
             fmt("{} {} {} {};", asked.method, asked.path, asked.header("x-Own").value_or("-"), asked.body),
             {{"X-Split", "a\r\nX-Second: b"}});
}

TEST(Http, HandsOverTheWholeRequest) {
  const HttpServer server({}, echo);
  const std::string reply = ask(server, request("POST /a%20b?c=d",
                                                "X-own: 1\r\nX-OWN: 2\r\nTransfer-Encoding: chunked\r\n\r\n"
                                                "2\r\nbo\r\n2\r\ndy\r\n0\r\n\r\n"));
  EXPECT_EQ(after(reply, "\r\n\r\n"), "POST /a%20b 1, 2 body;");
  EXPECT_FALSE(contains(reply, "X-Second"));
}

TEST(Http, HeadGivesTheLengthAlone) {
  const HttpServer server({}, echo);
  const std::string reply = ask(server, request("HEAD /"));
  EXPECT_TRUE(contains(reply, "Content-Length: 10\r\n") && reply.ends_with("\r\n\r\n")) << reply;
}

TEST(Http, AnswersRequestsOfOneConnectionInOrder) {
  const HttpServer server({}, echo);
  const std::string reply = ask(server, "GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\n" + request("GET /3"));
  EXPECT_TRUE(contains(after(after(reply, "GET /1"), "GET /2"), "GET /3")) << reply;
}

TEST(Http, RefusesWhatIsBrokenOrTooLargeAndLivesOn) {
  const HttpServer server({}, echo, {.body_bytes = 10});
  EXPECT_EQ(status(ask(server, request("GET /throw"))), "500");
  EXPECT_EQ(status(ask(server, request("GET /silent"))), "500");
  EXPECT_EQ(status(ask(server, "nonsense\r\n\r\n")), "400");
  EXPECT_EQ(status(ask(server, request("POST /", "Content-Length: 11\r\n\r\n12345678901"))), "413");
  EXPECT_FALSE(
      contains(ask(server, request("GET /", "X-Own: " + std::string(40000, 'x') + "\r\n\r\n")), " 200 "));
  std::mt19937 random(8);
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = request("POST /a?b", "Content-Length: 4\r\n\r\nbody");
    for (int i = 0; i < 3; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    Client client(server, damaged);
    client.finish_sending();
    client.read();
  }
  EXPECT_EQ(status(ask(server, request("GET /"))), "200");
}

TEST(Http, IdleClientsTakeNoHandlerAndAreClosed) {
  const HttpServer server({}, echo, {.handlers = 1, .idle_seconds = 1});
  Client idle(server);
  Client slow(server, "GET / HTTP/1.1\r\nHos");
  EXPECT_EQ(status(ask(server, request("GET /"))), "200");
  EXPECT_EQ(idle.read(), "");
  EXPECT_FALSE(contains(slow.read(), " 200 "));
}

TEST(Http, ANewClientDisplacesTheLongestIdleAndNeverOneThatAwaitsItsAnswer) {
  std::latch started(1);
  std::latch released(1);
  const auto handler = [&](const HttpRequest& asked, HttpReply& reply) {
    if (asked.path == "/slow") {
      started.count_down();
      released.wait();
    }
    echo(asked, reply);
  };
  const HttpServer server({}, handler, {.connections = 2});
  Client waiting(server, request("GET /slow"));
  started.wait();
  Client idle(server);
  EXPECT_EQ(status(ask(server, request("GET /"))), "200");
  EXPECT_EQ(idle.read(), "");
  released.count_down();
  EXPECT_EQ(status(waiting.read()), "200");
}

TEST(Http, ABusyServerSaysSoAndALongAnswerIsNotIdle) {
  std::latch entered(1);
  std::latch released(1);
  const auto slow = [&](const HttpRequest&, HttpReply& reply) {
    entered.count_down();
    released.wait();
    reply.send(200, "", "late");
  };
  const HttpServer server({}, slow, {.handlers = 1, .idle_seconds = 1});
  Client first(server, request("GET /"));
  entered.wait();
  EXPECT_EQ(status(ask(server, request("GET /"))), "503");
  sleep_for(1.2s);
  released.count_down();
  EXPECT_TRUE(first.read().ends_with("late"));
}

TEST(Http, AStreamEndsWhenItsClientLeavesOrTheServerStops) {
  std::atomic<int> ended = 0;
  const auto stream = [&](const HttpRequest&, HttpReply& reply) {
    reply.begin(200, "text/event-stream", {});
    while (reply.write("tick")) sleep_for(0.005s);
    ++ended;
  };
  auto server = std::make_unique<HttpServer>(ListenAddress{}, stream);
  Client stays(*server, request("GET /"));
  EXPECT_TRUE(contains(stays.read("tick"), "Transfer-Encoding: chunked"));
  Client(*server, request("GET /")).read("tick");
  while (ended == 0) sleep_for(0.005s);
  server.reset();
  EXPECT_EQ(ended, 2);
}

TEST(Http, AnAnswerToAClientThatHasLeftIsDropped) {
  const HttpServer server({}, [](const HttpRequest&, HttpReply& reply) {
    reply.send(200, "", std::string(size_t{4} << 20, 'x'));
  });
  for (int i = 0; i < 10; ++i) Client(server, request("GET /")).read(i % 2 == 0 ? "" : "x");
  EXPECT_EQ(after(ask(server, request("GET /")), "\r\n\r\n").size(), size_t{4} << 20);
}

TEST(Http, APortInUseIsAnInputError) {
  const HttpServer server({}, echo);
  EXPECT_THROW(HttpServer(server.address(), echo), InputError);
}

TEST(Http, AddressesAreLoopbackUnlessTheySayOtherwise) {
  for (const char* text : {"80", ":80", "127.0.0.1", " 127.0.0.1:80 "})
    EXPECT_EQ(parse_listen_address(text, 80).text(), "127.0.0.1:80");
  EXPECT_EQ(parse_listen_address("[::1]:1", 80).text(), "[::1]:1");
  EXPECT_FALSE(parse_listen_address("0.0.0.0", 80).loopback());
  for (const char* text : {"", "0:80", "a:b", "a:65536", "::1", "[::1", "[x]:1", "http://a:1", "a:-1"})
    EXPECT_THROW(parse_listen_address(text, 80), InputError) << text;
  for (const char* host : {"localhost", "LOCALHOST:1", "127.9.9.9:1", "[::1]:1"})
    EXPECT_TRUE(names_loopback(host));
  for (const char* host :
       {"", "localhost.example", "127.0.0.1.example", "localhost:1@a", "localhost, a", "0.0.0.0"})
    EXPECT_FALSE(names_loopback(host)) << host;
}

}  // namespace
}  // namespace muster::http_test
