// What muster asks of a probe.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <variant>

#include "model/nhc_check.hpp"
#include "model/rank_request.hpp"
#include "model/remote_command.hpp"
#include "model/storage_task.hpp"
#include "model/traffic.hpp"
#include "util/clock.hpp"
#include "util/enum_names.hpp"

namespace muster::inline model {

/// In order of depth. `burn` is the soak alone, without the other tests of `deep`.
enum class Level : uint8_t { quick, standard, burn, deep };
constexpr auto names_of(Level /*tag*/) { return std::array{"quick", "standard", "burn", "deep"}; }

/// Which checks to run, by group ("gpu") or name ("gpu.ecc").
struct Selection {
  Strings only;
  Strings skip;

  bool wants(std::string_view check) const;
  /// Whether any check of the group may be wanted.
  bool touches(std::string_view group) const;
  bool everything() const { return only.empty() && skip.empty(); }
};

/// A deliberate error, which proves that the checkers work.
struct Injection {
  /// Flips one bit of one result that this SM computes.
  int sm = -1;
  /// The execution unit of that SM whose result it is (model/gpu_units.hpp), or "all". Empty means the GEMM.
  std::string unit;
  /// With a unit: one operation in this many goes wrong. Zero means a single one.
  int64_t one_in = 0;
  /// Flips one bit of the word at this byte offset in the tested memory.
  int64_t memory = -1;

  bool any() const { return sm >= 0 || memory >= 0; }
};

/// The most memory that a desktop or an idle driver explains. More is the only sign of a process in another
/// container.
inline constexpr double idle_gpu_mebibytes = 1024;

/// The most GPUs that one machine is taken to have.
inline constexpr size_t most_gpus_in_a_node = 16;

/// A GPU to test, as the survey found it.
struct GpuChoice {
  std::string key;
  std::string label;
  /// The probe fills this in from its own survey, so that comparable nodes can share one request.
  std::string uuid;
  /// "nvidia" or "amd".
  std::string vendor;
  std::string model;
  /// The RDMA port to test its memory through, or "".
  std::string port;
};

/// A site's own check: a shell command that exits 0 when all is well.
struct SiteCheck {
  std::string name;
  std::string command;
  Seconds timeout = 10s;
  bool only_warns = false;
};

/// What to do with the node's journal (model/journal_file.hpp). Every step tells its digest. `create` makes
/// its folder first.
enum class JournalStep : uint8_t { none, look, create, read, write };
constexpr auto names_of(JournalStep /*tag*/) { return std::array{"none", "look", "create", "read", "write"}; }

/// Its steps run in this order: traffic, stress, loopback, then survey, then what the profile names.
struct CheckRequest {
  Selection selection;
  /// Where sys/, proc/, dev/ and etc/ are.
  std::string root = "/";
  /// After this long a passive probe is abandoned.
  Seconds timeout = 10s;

  /// The active tests of this level; `quick` has none.
  Level stress = Level::quick;
  std::vector<GpuChoice> gpus;
  /// Test busy GPUs too.
  bool force = false;
  Seconds burn_duration = 0s;
  /// A burn stops at this temperature; zero means at the GPU's own limit.
  double max_temperature = 0;
  Injection injection;
  /// The inputs of the tests of execution units follow from it.
  int64_t seed = 0;
  /// The GPUs are joined by NVLink or xGMI, so an all-reduce over them is worth judging.
  bool all_reduce = false;
  /// The RDMA ports to send through and back.
  Strings loopback_ports;
  /// Ask the BMC and the NVSwitches, while the other steps run.
  bool slow_sources = false;
  /// It uses `gpus` too.
  Traffic traffic;

  /// For a watch: follow the kernel log from now on, and first wait this long or until the log has news.
  std::optional<Seconds> wait;
  /// Run the passive probes.
  bool survey = false;
  /// Only start them, and answer at once. They go on during other requests, and the next survey gives what
  /// they found.
  bool in_background = false;
  std::vector<SiteCheck> site_checks;

  Strings modules;
  Strings services;
  Strings named_mounts;
  /// Those of the named mounts on which to try a write.
  Strings writable_mounts;
  std::vector<NhcCheck> nhc_lines;

  JournalStep journal_step = JournalStep::none;
  /// What to write.
  std::string journal;

  bool asks_anything() const {
    return survey || journal_step != JournalStep::none || stress != Level::quick || !loopback_ports.empty() ||
           slow_sources || !modules.empty() || !services.empty() || !named_mounts.empty() ||
           !nhc_lines.empty();
  }
  /// The time for NVIDIA's driver to start so many GPUs. Without persistence mode it starts them one after
  /// another, and an H100 was seen to take 2.6 s.
  Seconds driver_start_timeout(size_t gpu_count) const {
    return 0.4 * timeout * std::min(gpu_count, most_gpus_in_a_node);
  }
  /// After this long the tests of one GPU, and then those between GPUs, are abandoned.
  Seconds gpu_timeout() const { return burn_duration + (timeout * (stress == Level::deep ? 12 : 6)); }
  /// A write that gets no answer takes over two seconds to fail.
  Seconds loopback_timeout() const { return timeout + (Seconds(3) * loopback_ports.size()); }
  /// A BMC may need many seconds to list its sensors.
  Seconds bmc_timeout() const { return 3 * timeout; }
  /// A working probe answers within this time, however its children behave.
  Seconds longest() const;
};

/// Everything that a probe can be asked.
using ProbeRequest = std::variant<CheckRequest, StorageTask, RemoteCommand, RankRequest>;

Seconds time_to_answer(const ProbeRequest& request);

}  // namespace muster::inline model
