// A job's settings that follow from the cluster file. What the user or a recipe has set always wins.
#pragma once

#include "model/job_site.hpp"
#include "workflows/train/job.hpp"

namespace muster::train {

/// What a plan has to say besides its figures.
struct Remarks {
  /// What was assumed, and what the user should know.
  Strings notes;
  /// What will make the job slow, or keep it waiting.
  Strings warnings;
};

/// Sets a key that is empty, "auto", or still has the value of defaults.yaml. An empty value sets nothing.
void suggest(Settings& settings, const std::string& key, const std::string& value);

/// Chooses the platform, and then takes what the file says of it. Gives the site with only the job's pool, or
/// an empty one if the job runs elsewhere. Throws InputError.
JobSite take_from_cluster(const Cluster& cluster, JobSite site, Settings& settings, Remarks& remarks);

/// The job's folder when -o names none: its name, in the current folder or on the cluster's Lustre.
Path usual_folder(const JobSite& site, const Settings& settings);

}  // namespace muster::train
