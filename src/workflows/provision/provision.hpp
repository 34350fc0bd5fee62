// Makes, shows and deletes the cluster that muster.yaml describes. docs/how-to/provisioning.md is the manual.
#pragma once

#include "model/run.hpp"
#include "util/listing.hpp"
#include "util/output.hpp"
#include "workflows/provision/platform.hpp"

namespace muster::provision {

/// Writes a starting file. Throws InputError rather than replace one.
void write_example(const std::string& platform, const std::string& path);

/// Reads the cluster file, as load_cluster() finds it. Throws InputError, listing every mistake.
std::unique_ptr<ClusterPlatform> load_platform(const std::string& path);

/// What the cluster file tells training jobs; nothing if it has no section "cluster". On a cluster that `up`
/// made, the file that it installed beside this program then takes its place. Throws InputError.
JobSite load_job_site(const std::string& path);

void write_plan(const Blueprint& blueprint, bool json, Output& out);
/// Writes the files into the platform's folder, which must be new, empty or an earlier plan's.
void save_plan(const ClusterPlatform& platform, const Blueprint& blueprint);

struct ChangeOptions {
  bool yes = false;
  /// For any one thing that is not ready yet.
  Seconds wait = 1h;
};

/// Without `yes` it prints the plan, and gives nothing. With it, it makes the cluster and gives the check of
/// its nodes. `before_changes` may throw.
std::optional<Run> bring_up(ClusterPlatform& platform, const ChangeOptions& options, bool json,
                            const std::function<void()>& before_changes);
/// What there is, and how the last `up` from this machine ended. What cannot be asked is "unknown".
std::vector<ClusterPart> status_of(ClusterPlatform& platform);
Listing listing_of(const std::vector<ClusterPart>& parts);
/// 0 if all are ready, 1 if any is known not to be, and otherwise 3.
int exit_code_of(const std::vector<ClusterPart>& parts);

void take_down(ClusterPlatform& platform, bool with_storage, const ChangeOptions& options);

}  // namespace muster::provision
