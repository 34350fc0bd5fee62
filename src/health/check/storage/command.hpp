// `muster bench storage`, from its arguments to its stored run.
#pragma once

#include <optional>
#include <string>

#include "health/check/storage/bench.hpp"
#include "health/check/storage/location.hpp"
#include "health/check/storage/workloads.hpp"

namespace muster::health::storage {

/// What is not given has the default that docs/how-to/storage.md states.
struct StorageCommand {
  Location location;
  Strings workloads;
  std::string job_file;
  std::optional<double> bytes;
  std::optional<Seconds> duration;
  std::optional<double> jobs;
  std::optional<double> files;
  std::optional<double> checkpoint_bytes;
  std::optional<Seconds> timeout;
  Seconds limit = 30min;
  bool strict = false;
};

/// Throws InputError.
BenchOptions bench_options_of(const StorageCommand& command);
/// `peers` are nodes of an earlier run that these are compared with too.
Run bench_and_store(const Location& location, BenchOptions options, const cluster::Targets& targets,
                    std::span<const Node> peers = {});

}  // namespace muster::health::storage
