// What one type of machine should have and reach. docs/reference/profiles.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/nhc_check.hpp"
#include "util/text.hpp"

namespace muster::inline model {

/// A speed to reach: either a typical figure, which healthy parts scatter around, or a floor.
struct Expectation {
  std::string reading;
  /// Only a reading with exactly this method is compared.
  std::string method;
  std::optional<double> typical;
  std::optional<double> floor;
  std::string source;
  /// Above the floor, and yet worth a warning.
  std::optional<double> warn_below;
  /// It comes with muster. One that a user wrote must be met by a reading, or the verdict is unknown.
  bool built_in = false;
};

/// The peaks that a GPU's maker states. Loose floors are derived from them.
struct RatedSpeeds {
  /// Without sparsity.
  std::optional<double> bf16_tflops;
  std::optional<double> fp8_tflops;
  std::optional<double> memory_gbs;
  /// In one direction, over all of a GPU's links. Only for boards on which every two GPUs are joined alike.
  std::optional<double> links_gbs;
  std::string source;
};

struct ExpectedMount {
  std::string path;
  bool writable = true;
  std::optional<double> min_free_gib;
};

/// What a plan that is made without the nodes takes them to be. Nothing is judged by it.
struct Assumptions {
  std::string architecture = "x86_64";
  std::string gpu_vendor = "nvidia";
  std::string kernel;
  /// It has an IMEX channel, and shares an NVLink domain with other nodes.
  std::optional<bool> imex;
};

/// Every expectation is optional: what a profile leaves out is judged by the hardware's own maxima and peers.
struct Profile {
  std::string name;
  std::string description;
  /// Where the counts and sizes come from.
  std::string source;

  /// The machines for which it is picked: by Azure VM size, else by a pattern for the GPU's model.
  Strings vm_sizes;
  Strings gpu_models;

  std::optional<double> cpus;
  std::optional<double> memory_gib;
  /// Percent by which memory may fall short.
  std::optional<double> memory_tolerance;
  std::optional<double> numa_nodes;
  std::optional<double> nvme_drives;
  Strings modules;
  Strings services;
  std::vector<ExpectedMount> mounts;

  std::optional<double> gpus;
  std::optional<double> gpu_pcie_width;
  std::optional<double> nvlinks;
  std::optional<bool> ecc;
  std::optional<bool> mig;
  std::string min_driver;
  RatedSpeeds rated;

  std::optional<double> rdma_ports;
  std::optional<double> rdma_rate;
  Strings interfaces;

  /// What only an NHC file asks for: ports and interfaces by name, the lines that the probe carries out, and
  /// those that muster cannot run.
  std::vector<std::pair<std::string, double>> named_ports;
  Strings present_interfaces;
  std::vector<NhcCheck> nhc_lines;
  Strings unsupported;
  /// How many lines of the NHC file apply to the node and are supported.
  std::optional<size_t> nhc_checks;

  /// Variables for NCCL and RCCL on this type of machine, by name.
  std::vector<std::pair<std::string, std::string>> nccl_environment;

  std::vector<Expectation> expectations;
  Assumptions assumed;

  /// In place of any for the same reading and method.
  void expect(Expectation expected) {
    std::erase_if(expectations, [&](const Expectation& old) {
      return old.reading == expected.reading && old.method == expected.method;
    });
    expectations.push_back(std::move(expected));
  }
};

}  // namespace muster::inline model
