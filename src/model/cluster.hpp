// What muster.yaml says of a cluster. docs/reference/cluster-file.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/backend.hpp"
#include "model/request.hpp"

namespace muster::inline model {

/// What Slurm needs to know of any job that muster starts. What is empty is left to Slurm.
struct SlurmAccess {
  std::string account;
  std::string qos;
  std::string reservation;
};

/// Which nodes, and how to reach them.
struct TargetSpec {
  Backend via = Backend::none;
  std::string hosts;
  std::string host_file;
  std::string jump;
  std::string ssh_config;
  std::optional<double> fanout;
  std::string partition;
  std::string selector;
  std::string name_space;
  std::string image;
  std::string queue;
  SlurmAccess slurm;
};

/// A known finding that is not to count for now. What is empty matches anything.
struct Waiver {
  std::string check;
  Strings nodes;
  std::string component;
  std::string cause;
  std::string reason;
  /// Seconds since 1970.
  double until = 0;
};

/// How long passing runs are kept, and how many. What is not said is left to the history.
struct Retention {
  std::optional<Seconds> age;
  std::optional<double> runs;
};

struct Cluster {
  /// Where it was read from; empty if there is no file.
  std::string file;
  /// The file was only found, in the current folder, and the user has not accepted it with `muster allow`.
  /// Its site checks have no commands, and its ssh_config and image must not be used.
  bool unaccepted = false;
  TargetSpec targets;
  std::string profile;
  /// The most of the fleet that muster may hold out of service, if the file says.
  std::optional<double> drain_percent;
  Retention retention;
  /// A folder in which all operators keep the nodes' journals; may be empty.
  std::string journal_folder;
  std::vector<SiteCheck> checks;
  std::vector<Waiver> waivers;
};

}  // namespace muster::inline model
