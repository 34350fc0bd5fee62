// What the processes that test a node's GPUs share. It is made before they start.
#pragma once

#include "probe/gpu/unit_catalogue.hpp"
#include "util/files.hpp"

namespace muster::probe {

/// Its locks end with the process that holds them.
class GpuCommons {
 public:
  GpuCommons();

  /// GPUs behind one PCIe switch share its uplink, so they take turns at the host. True if this process now
  /// has the turn.
  bool try_turn() const;
  /// A turn that a hung GPU holds is not waited for beyond a few seconds.
  void await_turn() const;
  void end_turn() const;

  /// The first process to ask works them out, and the others read them. All must give the same seed.
  UnitTables unit_tables(uint32_t seed) const;

 private:
  Fd turn_;
  Fd tables_;
};

}  // namespace muster::probe
