// What every cluster on Azure tells its jobs.

#include "workflows/provision/azure_platform.hpp"

namespace muster::provision {

JobSite AzurePlatform::site_on(std::string scheduler) const {
  JobSite site{.platform = std::move(scheduler)};
  for (const Pool& pool : spec.pools)
    site.pools.push_back({pool.name, pool.profile->name, pool.count, pool.spot});
  return site;
}

std::vector<SiteStorage> AzurePlatform::file_systems(const std::string& lustre,
                                                     const std::string& netapp) const {
  constexpr double tebibyte = 1024.0 * 1024 * 1024 * 1024;
  std::vector<SiteStorage> all;
  if (spec.lustre) all.push_back({lustre, "lustre", spec.lustre->tib * tebibyte});
  if (spec.netapp) all.push_back({netapp, "netapp", spec.netapp->tib * tebibyte});
  return all;
}

}  // namespace muster::provision
