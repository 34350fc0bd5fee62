// Somewhere that a cluster can be made. A new platform is one class, and one row in platforms.cpp.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "cluster/plan.hpp"
#include "model/cluster.hpp"
#include "model/job_site.hpp"
#include "util/embedded.hpp"
#include "util/input/yaml.hpp"
#include "util/process.hpp"

namespace muster::provision {

using cluster::Call;
using cluster::ExplainedFailure;
using cluster::Step;

struct MachineGroup {
  std::string purpose;
  std::string size;
  int count = 0;
  int cores_each = 0;
  /// Spot machines have a quota of their own.
  bool spot = false;
};

/// Everything that it takes to make a cluster. The last steps check its nodes, and leave their runs as JSON
/// files under "reports" in the folder.
struct Blueprint {
  /// Contents, by path in the folder.
  std::map<std::string, std::string> files;
  std::vector<Step> steps;
  std::vector<MachineGroup> machines;
  int nodes_to_check = 0;
  /// What to know before, and how to use the cluster after.
  Strings notes;
  Strings next;

  /// Adds a file of deploy/, or all those of a folder, under another path.
  void copy(std::string_view from, std::string_view to);
};

struct ClusterPart {
  std::string name;
  std::string kind;
  std::string state;
  bool ready = false;
  std::string detail;
};

class ClusterPlatform {
 public:
  virtual ~ClusterPlatform() = default;

  /// Reads the section "cluster", reporting each mistake to it.
  virtual void read(YamlMap& in) = 0;
  /// Does no I/O. It is asked again after each step, since steps learn what later ones need; until then such
  /// a value stands as <its name>. The steps themselves stay the same.
  virtual Blueprint blueprint() = 0;
  virtual std::vector<ClusterPart> status() = 0;
  /// Looks at what there is, and says how to delete it.
  virtual Blueprint teardown(bool with_storage) = 0;
  virtual ExplainedFailure diagnose(const CommandResult& failed) const = 0;
  /// Once `up` has taken its steps: what they have learned that jobs need, by name.
  virtual std::map<std::string, std::string> facts_for_jobs() const { return {}; }
  /// `learned` is what the last `up` on this machine left of those; it is empty if none has finished.
  virtual JobSite job_site(const std::map<std::string, std::string>& /*learned*/) const { return {}; }

  std::string name;
  /// The whole file, once it has been read.
  Cluster cluster;
  /// Where the blueprint's files go.
  Path folder;
  /// How long a step may wait for what is not ready.
  Seconds wait{};
};

struct PlatformKind {
  /// Also names its starting file, in deploy/provision/examples.
  std::string_view name;
  std::unique_ptr<ClusterPlatform> (*make)();
};

Strings platform_names();
/// Null if there is none of that name.
const PlatformKind* find_platform(std::string_view name);

std::unique_ptr<ClusterPlatform> aks_platform();
std::unique_ptr<ClusterPlatform> azureml_platform();
std::unique_ptr<ClusterPlatform> cyclecloud_platform();

}  // namespace muster::provision

namespace muster::provision {
/// By their paths under deploy/.
EmbeddedFiles deploy_files();
}  // namespace muster::provision
