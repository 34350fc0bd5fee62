// Measures servers under load, and finds the slow ones.
#pragma once

#include "model/run.hpp"
#include "workflows/llm/completion.hpp"
#include "workflows/llm/serve.hpp"

namespace muster::llm {

struct BenchLoad {
  /// Empty for the only one that a server has.
  std::string model;
  double prompt_tokens = 512;
  double tokens = 128;
  /// Rising, from one.
  std::vector<size_t> concurrency{1, 4};
  /// At each of those; nothing for four from each client, and at least five.
  std::optional<size_t> requests;
  /// The share by which a server may fall short of its peers.
  double tolerance = 0.1;
  Seconds timeout = 10min;
  std::string api_key;
  /// Where the nodes' sys/ is.
  std::string root = "/";
};

/// Requests at one concurrency.
struct LoadRound {
  size_t concurrency = 1;
  std::vector<Completion> completed;
  Strings problems;
  double seconds = 0;
  std::optional<double> watts;

  /// The median over the requests that have the figure.
  std::optional<double> typical(const std::function<std::optional<double>(const Completion&)>& figure) const;
  /// By nearest rank, so it is always a time that a request took.
  std::optional<double> percentile(double Completion::* time, double percent) const;
  /// Generated tokens a second, of all requests together.
  std::optional<double> throughput() const;
  std::optional<double> tokens_per_joule() const;
};

/// A node's server, or a URL.
struct BenchTarget {
  std::string name;
  bool is_node = false;
  std::string model;
  bool other_model = false;
  std::string gpu_model;
  /// Why it was not measured, or "".
  std::string error;
  bool faulty = false;
  std::vector<LoadRound> rounds;
  /// One request at a time again, if it looked slow; and whether others were then using it.
  std::optional<LoadRound> retest;
  bool busy = false;
};

/// Measures the launcher's nodes together, and then each URL. On a node where nothing answers, a server is
/// run for the while if `serving` names a model. The launcher may be null.
std::vector<BenchTarget> measure(const Launcher* launcher, const ServeOptions& serving, const Strings& urls,
                                 const BenchLoad& load);

struct Shortfall {
  std::string_view what;
  double speed = 0;
  double usual = 0;
};

/// The speeds in which a round of `target`, one request at a time, is slower than its peers.
std::vector<Shortfall> shortfalls(const std::vector<BenchTarget>& targets, const BenchTarget& target,
                                  const LoadRound& round, double tolerance);

/// Adds each target to the run as a node, with readings and findings.
void judge_targets(const std::vector<BenchTarget>& targets, const BenchLoad& load, Run& run);
void write_bench(const std::vector<BenchTarget>& targets, const Run& run, Output& out);

}  // namespace muster::llm
