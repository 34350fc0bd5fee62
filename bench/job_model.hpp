// A seeded cluster's jobs over 90 days, with lemons among its nodes. docs/reference/lemons.md gives the
// source of each figure.
#pragma once

#include <cmath>
#include <numbers>
#include <queue>
#include <random>

#include "health/review/lemons/job_table.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::job_model {

inline constexpr size_t nodes = 1000;
inline constexpr size_t lemons = 20;
inline constexpr double day = 86400;
inline constexpr double epoch = 20000 * day;
inline constexpr double days = 90;
inline constexpr size_t busy_nodes = 830;
/// Jobs have 1, 2, 4 and so on to 128 nodes, each size this much rarer than the last, which gives 3.3 nodes.
inline constexpr double rarer = 0.46;
/// Lengths are log-normal, with a median of 874 s and a mean of 5 hours, and end after a week at most.
inline constexpr double median_length = 874;
inline constexpr double length_spread = 2.46;
inline constexpr double longest = 7 * day;
/// Each user's share of jobs that fail by themselves lies evenly between 5% and 35%.
inline constexpr size_t users = 100;
inline double own_failures(size_t user) { return 0.05 + (0.3 * static_cast<double>(user) / (users - 1)); }
/// The faults that take the node down, so that Slurm names it.
inline constexpr double fatal_share = 1.0 / 3;

struct Settings {
  double faults_per_day = 0.0065;
  double ratio = 5;
  /// The share of dead jobs whose cause a diagnosis finds.
  double diagnosed = 0;
};

struct SimulatedJob {
  JobOutcome outcome;
  std::vector<size_t> nodes;
  size_t user = 0;
  /// The node that killed it, if one did.
  std::optional<size_t> killer;
  bool diagnosed = false;
};

struct Cluster {
  /// Each node's rate of faults, as a multiple of the usual one.
  std::vector<double> times;
  std::vector<SimulatedJob> jobs;
  health::lemons::Circumstances circumstances;
};

inline std::string node_name(size_t node) { return fmt("n{}", node); }

inline void run_job(SimulatedJob& job, const Settings& settings, Cluster& cluster, std::mt19937_64& random) {
  std::uniform_real_distribution<double> uniform;
  JobOutcome& outcome = job.outcome;
  double length =
      std::min(std::lognormal_distribution(std::log(median_length), length_spread)(random), longest);
  if (uniform(random) < own_failures(job.user)) {
    length *= uniform(random);
    outcome.end = JobEnd::failed;
  }
  Strings names;
  for (const size_t node : job.nodes) {
    names.push_back(node_name(node));
    const double fault =
        std::exponential_distribution(settings.faults_per_day * cluster.times[node] / day)(random);
    if (fault >= length) continue;
    length = fault;
    job.killer = node;
  }
  outcome.nodes = fold_names(names);
  outcome.ended = outcome.started + std::ceil(length);
  if (job.killer) outcome.end = uniform(random) < fatal_share ? JobEnd::node_failed : JobEnd::failed;
  if (outcome.end == JobEnd::node_failed) outcome.failed_node = node_name(*job.killer);
  job.diagnosed = uniform(random) < settings.diagnosed && outcome.end == JobEnd::failed;
  if (!job.diagnosed) return;
  const Culprit culprit{.node = node_name(job.killer.value_or(job.nodes[0])),
                        .blame = job.killer ? Blame::machine : Blame::job};
  cluster.circumstances.diagnoses.push_back({outcome.ended + 60, outcome.job, {culprit}});
}

/// As Slurm does, it gives a job neighbouring nodes where it can, so the same nodes often run together.
inline Cluster simulate(const Settings& settings, uint64_t seed) {
  std::mt19937_64 random(seed);
  Cluster cluster{.times = std::vector<double>(nodes, 1)};
  std::fill_n(cluster.times.begin(), lemons, settings.ratio);
  std::ranges::shuffle(cluster.times, random);
  std::vector<double> weights{1};
  while (weights.size() < 8) weights.push_back(weights.back() * rarer);
  std::discrete_distribution<int> doublings(weights.begin(), weights.end());

  std::vector<bool> taken(nodes);
  size_t busy = 0;
  using Ending = std::pair<double, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> running;
  for (double now = epoch; now < epoch + (days * day);) {
    if (busy >= busy_nodes) {
      now = running.top().first;
      for (const size_t node : cluster.jobs[running.top().second].nodes) taken[node] = false;
      busy -= cluster.jobs[running.top().second].nodes.size();
      running.pop();
      continue;
    }
    SimulatedJob job{.user = random() % users};
    const size_t size = size_t{1} << doublings(random);
    for (size_t node = random() % nodes; job.nodes.size() < size; node = (node + 1) % nodes) {
      if (!taken[node]) job.nodes.push_back(node);
    }
    for (const size_t node : job.nodes) taken[node] = true;
    busy += size;
    const std::string id = std::to_string(cluster.jobs.size() + 1);
    job.outcome = {.job = id,
                   .number = id,
                   .started = now,
                   .user = std::to_string(1000 + job.user),
                   .partition = "gpu",
                   .name = std::string(1, static_cast<char>('a' + (random() % 10)))};
    run_job(job, settings, cluster, random);
    running.emplace(job.outcome.ended, cluster.jobs.size());
    cluster.jobs.push_back(std::move(job));
  }
  std::erase_if(cluster.jobs,
                [](const SimulatedJob& job) { return job.outcome.ended > epoch + (days * day); });
  std::erase_if(cluster.circumstances.diagnoses,
                [](const auto& one) { return one.time > epoch + (days * day); });
  return cluster;
}

/// The true rate a day at which a user's jobs of this age fail by themselves.
inline double own_hazard(size_t user, double seconds) {
  const auto above = [](double z) { return std::erfc(z / std::numbers::sqrt2) / 2; };
  const auto z_of = [](double length) { return std::log(length / median_length) / length_spread; };
  const double longer = above(z_of(seconds));
  // The mean of one over the length, over the jobs that are longer.
  const double inverse = (std::exp(length_spread * length_spread / 2) / median_length *
                          (above(z_of(seconds) + length_spread) - above(z_of(longest) + length_spread))) +
                         (above(z_of(longest)) / longest);
  const double share = own_failures(user);
  return day * share * inverse / (longer - (share * seconds * inverse));
}

}  // namespace muster::job_model
