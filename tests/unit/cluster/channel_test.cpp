#include <gtest/gtest.h>

#include "model/frames.hpp"
#include "model/metrics.hpp"
#include "model/records.hpp"
#include "support/random_text.hpp"

namespace muster::channel_test {
namespace {

Observations random_observations(std::mt19937& random) {
  Observations observed;
  for (int i = 0; i < 3; ++i) {
    Part& part = observed.part(PartKind::gpu, random_text(random, 8) + std::to_string(i));
    part.add(metric::power, static_cast<double>(random()) / 7, random_text(random, 5),
             random_text(random, 5));
    part.add_text(metric::gpu_model, random_text(random, 900) + "x");
    part.add_series(metric::burn_rate, {1.5, -2, 1e300});
  }
  observed.events.push_back({.name = "kernel.xid", .code = 79, .count = 2, .line = random_text(random, 30)});
  observed.add_gap("gpu.ecc", GapReason::denied, random_text(random, 30));
  return observed;
}

TEST(Records, ObservationsSurviveTheTrip) {
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    const Observations sent = random_observations(random);
    const std::string message = encode(sent);
    ASSERT_EQ(message.find_first_of("\r\n"), std::string::npos);
    const auto received = decode_observations(message);
    ASSERT_TRUE(received);
    EXPECT_EQ(received->parts[2].key, sent.parts[2].key);
    EXPECT_EQ(received->parts[1].text(metric::gpu_model), sent.parts[1].text(metric::gpu_model));
    EXPECT_EQ(received->gaps, sent.gaps);
    EXPECT_EQ(encode(*received), message);
    EXPECT_FALSE(decode_observations(message.substr(0, message.size() - 1)));
  }
}

TEST(Records, UnknownTagsAreIgnored) {
  const CheckRequest request{.root = "/a\tb",
                             .stress = Level::deep,
                             .gpus = {{"k", "l", "u"}},
                             .injection = {.memory = int64_t{1} << 40}};
  const auto received = decode_request(encode_request(request) + "from-the-future\t1\x1e");
  ASSERT_TRUE(received);
  EXPECT_EQ(encode_request(*received), encode_request(request));
}

TEST(Frames, SurviveNoiseInterleavingAndAnySplit) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    const std::map<std::string, std::string> sent{{"a", encode(random_observations(random))},
                                                  {"b", encode(random_observations(random))}};
    std::array<std::string, 2> streams{encode_frames("a", FrameType::observed, sent.at("a")),
                                       encode_frames("b", FrameType::observed, sent.at("b"))};
    std::string merged = "a banner with no newline";
    while (!streams[0].empty() || !streams[1].empty()) {
      std::string& from = streams[random() % 2];
      const size_t line = from.find('\n') + 1;
      ASSERT_LT(line, 1024U);
      merged += from.substr(0, line) + (random() % 4 == 0 ? "chatter\n" : "");
      from.erase(0, line);
    }
    FrameReader reader;
    std::map<std::string, std::string> received;
    for (size_t at = 0, size = 0; at < merged.size(); at += size) {
      size = 1 + (random() % 3000);
      reader.feed(std::string_view(merged).substr(at, size),
                  [&](const Frame& frame) { received[frame.node] = frame.payload; });
    }
    EXPECT_EQ(received, sent);
  }
}

TEST(Frames, AFloodIsCountedButNotKept) {
  FrameReader reader;
  for (int i = 0; i < 100; ++i) reader.feed(std::string(65536, 'y'), [](const Frame&) { FAIL(); });
  EXPECT_GT(reader.noise_bytes(), 6000000U);
  EXPECT_LE(reader.noise().size(), 2000U);
}

TEST(Frames, AMessagePastTheLimitIsDropped) {
  const std::string payload(FrameReader::payload_limit + 4096, 'y');
  FrameReader reader;
  reader.feed(encode_frames("a", FrameType::observed, payload), [](const Frame&) { FAIL(); });
  EXPECT_GT(reader.noise_bytes(), FrameReader::payload_limit);
}

TEST(Observations, MergingKeepsWhatRulesCompare) {
  Observations all;
  for (const double value : {1, 1, 2, 3}) {
    Observations later;
    later.host().add(metric::power, value);
    later.host().add(metric::link_downed, value);
    later.host().add(metric::gemm_bf16, value, "method");
    all.merge(std::move(later));
  }
  const auto values = [&](const Metric& metric) {
    Series found;
    for (const Reading* reading : all.host().find_all(metric)) found.push_back(reading->number());
    return found;
  };
  EXPECT_EQ(values(metric::power), (Series{3}));
  EXPECT_EQ(values(metric::link_downed), (Series{1, 3}));
  EXPECT_EQ(values(metric::gemm_bf16), (Series{1, 1, 2, 3}));
}

}  // namespace
}  // namespace muster::channel_test
