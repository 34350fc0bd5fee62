// Reads what people already have: other tools' output, and muster's own saved runs.
#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"
#include "model/topology.hpp"
#include "model/training.hpp"
#include "util/error.hpp"
#include "util/input/text_input.hpp"

namespace muster::health {

struct Evidence {
  /// A node without a name is a log that names no host. Only the nodes of a saved run have findings.
  std::vector<Node> nodes;
  /// A saved run's findings that belong to no node, or which lines were not understood.
  std::vector<Finding> findings;
  bool injected = false;
  /// What a saved run of live nodes covered.
  std::optional<Level> level;
  Selection selection;
  double started = 0;
  double seconds = 0;
  std::string command;
  FabricRecord fabric;
  std::optional<Diagnosis> diagnosis;
  std::optional<TrainingLog> training;
  /// The cabling that iblinkinfo lists.
  std::vector<Topology> topologies;
};

/// A sound file of a kind that muster does not read.
class OtherKindOfFile : public InputError {
 public:
  using InputError::InputError;
};

/// Reads every part of a file that is of a known kind. A damaged part beside sound ones becomes a gap. If
/// nothing can be read, throws OtherKindOfFile, or InputError for a file that is empty or damaged.
Evidence read_evidence(const std::string& path);
Evidence read_evidence(TextInput& input, const std::string& path);

}  // namespace muster::health
