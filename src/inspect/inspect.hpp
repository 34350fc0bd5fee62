// The main job: run the probes on every node, then judge.
#pragma once

#include <optional>
#include <string>

#include "fleet/transport.hpp"
#include "model/profile.hpp"
#include "model/run.hpp"
#include "report/progress.hpp"

namespace muster {

struct InspectOptions {
  Level level = Level::standard;
  /// What every node is asked, apart from what depends on the node and on the round.
  Request request;
  /// For all nodes, in place of the one that each would get.
  std::optional<Profile> profile;
  bool strict = false;
};

/// What the transport must get from its scheduler.
Needs needs_of(const InspectOptions& options);

Run inspect(Transport& transport, const InspectOptions& options, Progress& progress);

/// Applies the same rules to other tools' output and to saved runs. Throws InputError for a bad file.
Run judge_files(const Strings& paths, const InspectOptions& options);

}  // namespace muster
