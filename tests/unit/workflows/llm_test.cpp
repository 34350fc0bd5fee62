#include <gtest/gtest.h>

#include <random>

#include "fuzz/gguf_trial.hpp"
#include "util/format.hpp"
#include "workflows/llm/bench.hpp"
#include "workflows/llm/known_models.hpp"

namespace muster::llm::llm_test {
namespace {

/// The first four layers of a known model, as a file's header.
std::string header_of(const char* name) {
  Gguf gguf = *known_model(name, "Q4_K_M");
  gguf.numbers[gguf.text("general.architecture") + ".block_count"] = {4};
  std::erase_if(gguf.tensors, [](const Tensor& tensor) { return tensor.layer() >= 4; });
  std::string bytes = "GGUF";
  const auto put = [&](auto... numbers) {
    (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  };
  const auto put_text = [&](const std::string& text) {
    put(uint64_t{text.size()});
    bytes += text;
  };
  put(3, uint64_t{gguf.tensors.size()}, uint64_t{gguf.numbers.size() + 1});
  put_text("general.architecture");
  put(8);
  put_text(gguf.text("general.architecture"));
  for (const auto& [key, values] : gguf.numbers) {
    put_text(key);
    put(9, 4, uint64_t{1}, static_cast<uint32_t>(values[0]));
  }
  for (const Tensor& tensor : gguf.tensors) {
    put_text(tensor.name);
    put(2, static_cast<uint64_t>(tensor.row_length),
        static_cast<uint64_t>(tensor.elements / tensor.row_length), tensor.type->id, uint64_t{0});
  }
  return bytes;
}

TEST(Gguf, EveryTruncationIsRefused) {
  const std::string whole = header_of("gemma-3-27b");
  ASSERT_TRUE(plan_bytes(whole));
  for (size_t size = 0; size < whole.size(); ++size) ASSERT_FALSE(plan_bytes(whole.substr(0, size))) << size;
}

TEST(Gguf, MutationsAreRefusedOrPlannedSensibly) {
  std::mt19937 random(1);
  int accepted = 0;
  for (const char* name : {"gemma-3-27b", "qwen3-next-80b"}) {
    const std::string whole = header_of(name);
    for (int round = 0; round < 500; ++round) {
      std::string bytes = whole;
      const size_t place = random() % (round % 2 == 0 ? 900 : bytes.size() - 8);
      const size_t length = size_t{1} << (random() % 4);
      bytes.replace(place, length, length,
                    static_cast<char>(std::array<size_t, 4>{0, 0x7F, 0xFF, random()}[random() % 4]));
      accepted += plan_bytes(bytes) ? 1 : 0;
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 900);
}

TEST(MemoryLayout, FitsWheneverAnyDivisionDoes) {
  std::mt19937 random(2);
  const ServerTuning settings{.context = 0, .reserve = 0};
  int fitting = 0;
  for (int round = 0; round < 2000; ++round) {
    ModelDescription model{.layers = std::vector<Layer>(1 + (random() % 9)),
                           .output_weights = 1.0 + static_cast<double>(random() % 9)};
    for (Layer& layer : model.layers) layer.weights = 1.0 + static_cast<double>(random() % 9);
    std::vector<Gpu> gpus(1 + (random() % 5));
    for (Gpu& gpu : gpus) gpu.memory = 1.0 + static_cast<double>(random() % 25);

    // Filling each GPU in turn finds a division if there is one.
    std::vector<Layer> left = model.layers;
    left.push_back({.weights = model.output_weights});
    for (Gpu gpu : gpus) {
      while (!left.empty() && (gpu.memory -= left[0].weights) >= 0) left.erase(left.begin());
    }
    const MemoryLayout layout = lay_out(model, gpus, settings);
    ASSERT_EQ(layout.fits, left.empty()) << round;
    ASSERT_EQ(layout.sum().layers, model.layers.size() + 1);
    fitting += layout.fits ? 1 : 0;
  }
  EXPECT_GT(fitting, 500);
}

TEST(EventReader, TimesTokensHoweverTheStreamIsCut) {
  const std::string token = R"(data: {"choices": [{"delta": {"content": "two tokens"}}]})"
                            "\r\n\r\n";
  const std::array<std::string, 4> events{
      R"(data: {"choices": [{"delta": {"role": "assistant", "content": null}}]})"
      "\n\n: ping\n\n",
      token, token,
      R"(data: {"usage": {"prompt_tokens": 120, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}})"
      "\n\ndata: [DONE]"};
  for (size_t cut = 1; cut < 40; ++cut) {
    EventReader reader;
    double time = 0;
    for (const std::string& event : events) {
      time += 1;
      for (size_t at = 0; at < event.size(); at += cut) ASSERT_TRUE(reader.feed(event.substr(at, cut), time));
    }
    const Completion result = reader.finish(time);
    EXPECT_EQ(result.problem, "");
    EXPECT_EQ(result.prompt_speed(), 50);
    EXPECT_EQ(result.generation_speed(), 4);
  }
}

TEST(LoadRound, PercentilesAreTimesThatRequestsTook) {
  LoadRound round;
  for (int i = 200; i > 0; --i) round.completed.push_back({.latency = static_cast<double>(i)});
  EXPECT_EQ(round.percentile(&Completion::latency, 50), 100);
  EXPECT_EQ(round.percentile(&Completion::latency, 99), 198);
}

TEST(Shortfalls, OnlyLikeNodesAreComparedAndAFastOneBlamesNoOther) {
  std::vector<BenchTarget> targets;
  for (const auto& [seconds, gpu] :
       {std::pair(5, "a"), {10, "a"}, {10, "a"}, {10, "a"}, {12, "a"}, {30, "b"}}) {
    const Completion request{
        .first_token = 1, .last_token = 1.0 + seconds, .prompt_tokens = 512, .tokens = 128};
    targets.push_back({.name = fmt("{} s", seconds),
                       .is_node = true,
                       .gpu_model = gpu,
                       .rounds = {{.completed = {request}}}});
  }
  for (const BenchTarget& target : targets)
    EXPECT_EQ(shortfalls(targets, target, target.rounds[0], 0.1).size(), target.name == "12 s" ? 1U : 0U)
        << target.name;
}

}  // namespace
}  // namespace muster::llm::llm_test
