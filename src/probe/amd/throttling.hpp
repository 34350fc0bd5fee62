// Why an AMD GPU is slowing itself, from the table gpu_metrics (the kernel's kgd_pp_interface.h).
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/observations.hpp"
#include "util/files.hpp"

namespace muster::probe {

/// One look at the table.
struct Throttling {
  /// Formats 1.6 and later, from MI300 on, count the firmware's cycles, and those in which each limit held
  /// the clock down. In the table's order.
  enum Count : uint8_t { cycles, processor_hot, power, socket_heat, regulator_heat, memory_heat, kinds };
  using Counts = std::array<double, kinds>;

  /// A mask of model/gpu_facts.hpp, which format 1.3 gives outright.
  std::optional<double> reasons;
  std::optional<Counts> counts;

  static Throttling parse(std::string_view table);
  /// Takes the card's folder in sysfs.
  static Throttling read(const Path& device);

  /// Only a second look can tell whether it is slowed now.
  bool needs_second_look() const;
  /// The limits that held for most of the time since then; none if the firmware has not counted since.
  std::optional<double> reasons_since(const Throttling& earlier) const;
  void add_slowdown_times(Part& gpu) const;
};

}  // namespace muster::probe
