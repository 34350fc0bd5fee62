#include "workflows/train/site.hpp"

#include <unistd.h>

#include <algorithm>

#include "util/folders.hpp"
#include "util/machine.hpp"

namespace muster::train {
namespace {

constexpr std::string_view pool_label = "agentpool=";

int64_t nodes_wanted(const Settings& settings) {
  const bool holds_spares = settings.choice<Platform>("platform") == Platform::slurm;
  return std::max<int64_t>(settings.count("nodes", 1, 100000), 1) +
         (holds_spares ? settings.count("spares", 0, 10000) : 0);
}

void choose_platform(const Cluster& cluster, const JobSite& site, Settings& settings) {
  if (lower(settings.text("platform")) != "auto") return;
  const bool several = settings.count("nodes", 1, 100000) + settings.count("spares", 0, 10000) > 1;
  std::string platform = site.platform;
  if (is_scheduler(cluster.targets.via)) platform = name_of(cluster.targets.via);
  if (platform.empty()) platform = name_of(several ? Platform::slurm : Platform::local);
  settings.set("platform", platform);
}

bool is_unset(const Settings& settings, const std::string& key) {
  const std::string text = lower(settings.text(key));
  return text.empty() || text == "auto" || settings.all().at(key).origin.starts_with("recipe defaults:");
}

/// The pool that the platform's own settings name; empty if they name none.
std::string named_pool(const Settings& settings) {
  const auto platform = settings.choice<Platform>("platform");
  if (platform == Platform::slurm) return settings.text("slurm.partition");
  if (platform == Platform::azureml)
    return is_unset(settings, "azureml.compute") ? "" : settings.text("azureml.compute");
  for (const std::string& label : settings.list("kube.selector")) {
    if (label.starts_with(pool_label)) return label.substr(pool_label.size());
  }
  return "";
}

/// Leaves one pool, or none if the job names a partition or the like that the file does not describe.
void keep_the_jobs_pool(const Settings& settings, JobSite& site) {
  std::vector<SitePool>& pools = site.pools;
  const std::string own = settings.text("pool");
  if (!own.empty() && std::ranges::count(pools, own, &SitePool::name) == 0) {
    Strings names;
    for (const SitePool& pool : pools) names.push_back(pool.name);
    throw settings.mistake("pool", fmt("is '{}', which is not a GPU pool of {}{}", printable(own, 60),
                                       site.file, suggestion(own, names)));
  }
  if (const std::string named = own.empty() ? named_pool(settings) : own; !named.empty()) {
    std::erase_if(pools, [&](const SitePool& pool) { return pool.name != named; });
    return;
  }
  const auto merit = [&](const SitePool& pool) {
    return std::tuple(pool.profile == lower(settings.text("profile")), pool.count >= nodes_wanted(settings),
                      !pool.spot);
  };
  if (!pools.empty()) pools = {*std::ranges::max_element(pools, {}, merit)};
}

void take_from_pool(const JobSite& site, Settings& settings, Remarks& remarks) {
  const SitePool& pool = site.pools.front();
  suggest(settings, "profile", pool.profile);
  const auto platform = settings.choice<Platform>("platform");
  if (platform == Platform::slurm) suggest(settings, "slurm.partition", pool.name);
  if (platform == Platform::azureml) suggest(settings, "azureml.compute", pool.name);
  if (platform == Platform::kube) {
    if (named_pool(settings).empty())
      settings.set("kube.selector",
                   settings.list("kube.selector") + Strings{fmt("{}{}", pool_label, pool.name)});
    suggest(settings, "kube.claim_template", pool.claim_template);
  }
  if (const int64_t wanted = nodes_wanted(settings); wanted > pool.count) {
    remarks.warnings.push_back(fmt(
        "the job needs {} and the pool {} has {}, so it cannot start until you raise 'count' in {} and run "
        "`muster cluster up`",
        count_of(wanted, "node"), pool.name, pool.count, printable(site.file)));
  }
}

void take_from_kube_site(const JobSite& site, Settings& settings, Remarks& remarks) {
  suggest(settings, "kube.kubeconfig", site.kubeconfig);
  suggest(settings, "kube.namespace", site.name_space);
  suggest(settings, "kube.muster_image", site.muster_image);
  const SiteStorage& best = site.storage.front();
  if (best.key.empty() && is_unset(settings, "kube.claim")) {
    remarks.notes.push_back(
        fmt("the job's folder is on Blob, which is slow with small files; 'storage.lustre' in {} is faster",
            printable(site.file)));
  }
  suggest(settings, "kube.claim", best.name);
}

void take_from_azureml_site(const JobSite& site, Settings& settings) {
  // A workspace that the user names has other datastores, and may be in another group.
  if (!is_unset(settings, "azureml.workspace") && settings.text("azureml.workspace") != site.workspace)
    return;
  suggest(settings, "azureml.workspace", site.workspace);
  suggest(settings, "azureml.resource_group", site.resource_group);
  suggest(settings, "azureml.subscription", site.subscription);
  suggest(settings, "azureml.storage", site.storage.front().name + "/" + settings.text("name"));
}

}  // namespace

void suggest(Settings& settings, const std::string& key, const std::string& value) {
  if (!value.empty() && is_unset(settings, key)) settings.set(key, value);
}

JobSite take_from_cluster(const Cluster& cluster, JobSite site, Settings& settings, Remarks& remarks) {
  const TargetSpec& targets = cluster.targets;
  choose_platform(cluster, site, settings);
  const auto platform = settings.choice<Platform>("platform");
  if (site.platform != name_of(platform)) site = {};
  if (site.platform.empty() && !settings.text("pool").empty())
    throw settings.mistake("pool", "needs a cluster file whose section 'cluster' is about this platform");

  suggest(settings, "profile", cluster.profile);
  if (settings.text("pool").empty()) suggest(settings, "slurm.partition", targets.partition);
  keep_the_jobs_pool(settings, site);
  if (!site.pools.empty()) take_from_pool(site, settings, remarks);
  // The claims are in the site's namespace, whereas that of 'nodes' is for muster's own pods.
  if (!site.platform.empty() && platform == Platform::kube) take_from_kube_site(site, settings, remarks);
  if (!site.platform.empty() && platform == Platform::azureml) take_from_azureml_site(site, settings);

  suggest(settings, "slurm.account", targets.slurm.account);
  suggest(settings, "slurm.qos", targets.slurm.qos);
  suggest(settings, "slurm.reservation", targets.slurm.reservation);
  suggest(settings, "kube.namespace", targets.name_space);
  suggest(settings, "kube.queue", targets.queue.empty() ? site.queue : targets.queue);
  suggest(settings, "kube.muster_image", targets.image);
  return site;
}

Path usual_folder(const JobSite& site, const Settings& settings) {
  const std::string name = settings.text("name");
  Path here(absolute(name));
  if (site.platform != name_of(Platform::slurm) || (here / "job.yaml").exists()) return here;
  const SiteStorage& best = site.storage.front();
  if (best.key != "lustre" || access(best.name.c_str(), W_OK) != 0) return here;
  const std::string user = environment("USER");
  return Path(best.name) / (is_made_of(user, "-_@") && !user.empty() ? user : std::to_string(getuid())) /
         name;
}

}  // namespace muster::train
