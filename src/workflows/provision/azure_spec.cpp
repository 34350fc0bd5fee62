#include "workflows/provision/azure_spec.hpp"

#include <algorithm>
#include <array>

#include "util/format.hpp"

namespace muster::provision {
namespace {

struct Tier {
  std::string_view name;
  int step;
  int most;
};

// Lustre's tiers are MB/s for each TiB; the sizes are those that CycleCloud Workspace's form allows. One
// ordinary NetApp volume holds 100 TiB.
constexpr std::array lustre_tiers{Tier{"40", 48, 12768}, Tier{"125", 16, 4096}, Tier{"250", 8, 2048},
                                  Tier{"500", 4, 1024}};
constexpr std::array netapp_tiers{Tier{"Standard", 1, 100}, Tier{"Premium", 1, 100}, Tier{"Ultra", 1, 100}};

std::string shown(const std::string& text) { return printable(text, 60); }

void read_place(YamlMap& in, AzureSpec& spec) {
  in.read("name", spec.name);
  if (!is_name(spec.name, 3, 20, "-") || contains(spec.name, "--")) {
    in.complain("name", fmt("the cluster's 'name' must be 3 to 20 lowercase letters, digits and single "
                            "hyphens, starting with a letter and not ending in a hyphen; not '{}'",
                            shown(spec.name)));
  }
  in.read("region", spec.region);
  // The portal shows "East US 2".
  spec.region = lower(spec.region);
  std::erase(spec.region, ' ');
  if (!is_name(spec.region, 4, 40))
    in.complain("region", "'region' must name an Azure region, such as eastus2");
  int zone = 0;
  in.read_whole("zone", zone, 1, 3);
  if (zone != 0) spec.zone = std::to_string(zone);
  in.read("subscription", spec.subscription);
  if (const std::string& id = spec.subscription;
      !id.empty() && (id.size() != 36 || !is_hex(id[0]) ||
                      !std::ranges::all_of(id, [](char c) { return is_hex(c) || c == '-'; }))) {
    in.complain("subscription", "'subscription' must be its id, as `az account list` shows it");
  }
  std::string group;
  in.read("resource_group", group);
  // AKS allows 80 for the group of its nodes, which is named after this one.
  if (group.size() > 70 || !is_made_of(group, "-_.()") || group.ends_with('.') || group.starts_with('-')) {
    in.complain("resource_group",
                "'resource_group' must be up to 70 letters, digits and - _ . ( ), with no "
                "hyphen first and no dot last");
  }
  spec.group = group.empty() ? spec.name : group;
}

void read_system(YamlMap& in, MachineGroup& system) {
  in.read("system_size", system.size);
  if (const int cores = cores_of_size(system.size); cores < 4 || cores > 128) {
    in.complain("system_size", "'system_size' must be a size with 4 to 128 cores, such as Standard_D4s_v5");
  } else {
    system.cores_each = cores;
  }
}

FileSystem read_file_system(YamlMap& in, std::span<const Tier> tiers) {
  FileSystem system{std::string(tiers[1].name)};
  in.read("tier", system.tier);
  in.read_whole("tib", system.tib, 1, 100000);
  if (!in.has("tib")) in.complain("tib", "a file system needs 'tib', its size in TiB");
  Strings names;
  for (const Tier& tier : tiers) {
    names.emplace_back(tier.name);
    if (!equal_ignoring_case(tier.name, system.tier)) continue;
    system.tier = tier.name;
    const int below = system.tib / tier.step * tier.step;
    if (system.tib > tier.most) {
      in.complain("tib", fmt("tier {} goes up to {} TiB, not {}", tier.name, tier.most, system.tib));
    } else if (below != system.tib) {
      in.complain("tib", fmt("tier {} is sold in steps of {} TiB; make 'tib' {}{}", tier.name, tier.step,
                             below == 0 ? "" : fmt("{} or ", below), below + tier.step));
    }
    return system;
  }
  in.complain("tier", fmt("'tier' cannot be '{}'; choose from {}", shown(system.tier), join(names, ", ")));
  return system;
}

void read_storage(YamlMap& in, AzureSpec& spec, const AzureRules& rules) {
  in.section("lustre", [&](YamlMap& own) { spec.lustre = read_file_system(own, lustre_tiers); });
  in.section("netapp", [&](YamlMap& own) { spec.netapp = read_file_system(own, netapp_tiers); });
  for (const char* key : {"lustre", "netapp"}) {
    if (!rules.file_systems && in.has(key))
      in.complain(key, fmt("this platform cannot mount '{}'; remove it, and use the Blob container", key));
  }
  if (rules.storage) rules.storage(in);
}

void read_allowed(YamlMap& in, AzureSpec& spec) {
  Strings allowed;
  in.read_filter("allow_from", allowed);
  if (allowed.size() > 100) in.complain("allow_from", "'allow_from' takes up to 100 ranges");
  for (const std::string& text : allowed) {
    const auto range = AddressRange::parse(text);
    if (const auto subnet = SubnetId::parse(text)) {
      spec.allow_subnets.push_back(subnet->str());
    } else if (!range || range->is_private() || range->prefix == 31) {
      in.complain("allow_from",
                  fmt("'allow_from' takes public IPv4 addresses and ranges wider than /31, such as "
                      "203.0.113.0/24, and the ids of subnets; not '{}'",
                      shown(text)));
    } else if (range->aligned().first != range->first) {
      in.complain("allow_from", fmt("no range starts at {}; write {}", text, range->aligned().str()));
    } else {
      spec.allow_from.push_back(range->str());
    }
  }
}

void read_subnets(YamlMap& in, AzureSpec& spec) {
  std::string id;
  in.read("subnet", id);
  spec.subnet = SubnetId::parse(id);
  if (!id.empty() && !spec.subnet)
    in.complain("subnet", "'subnet' must be the subnet's full id, as `az network vnet subnet show` gives it");
  if (spec.subnet && in.has("range")) in.complain("range", "your 'subnet' has its range; remove 'range'");
  for (const std::string& use : Strings{"lustre", "netapp", "database"}) {
    const std::string key = use + "_subnet";
    std::string name;
    in.read(key, name);
    if (name.empty()) continue;
    if (id.empty() || !SubnetId::is_part(name))
      in.complain(key, fmt("'{}' must be the name of a subnet in the same network as 'subnet'", key));
    spec.other_subnets[use] = name;
  }
  if (spec.subnet && spec.netapp && !spec.other_subnets.contains("netapp"))
    in.complain("subnet", "NetApp Files needs a subnet that is delegated to it; name one as 'netapp_subnet'");
}

/// The nodes get half of the range, and Lustre a quarter.
void check_room(YamlMap& in, const std::string& key, const AzureSpec& spec, const AzureRules& rules) {
  const auto wanted = static_cast<uint64_t>(spec.nodes()) + rules.system_nodes + rules.spare_addresses;
  if (const int prefix = AddressRange::prefix_for(wanted + reserved_addresses) - 1;
      prefix < spec.range.prefix) {
    in.complain(
        key, fmt("the network's range {} has {} addresses for nodes, and {} are needed; widen 'range' to /{}",
                 spec.range.str(), (spec.range.size() / 2) - reserved_addresses, wanted, prefix));
  } else if (spec.lustre && spec.lustre->tib > 512 && spec.range.prefix > 21) {
    in.complain(key, "Lustre of more than 512 TiB needs more addresses; widen 'range' to /21");
  }
}

}  // namespace

bool is_name(std::string_view text, size_t shortest, size_t longest, std::string_view others) {
  return text.size() >= shortest && text.size() <= longest && text == lower(text) &&
         is_made_of(text, others) && is_letter(text.front()) && is_made_of(text.substr(text.size() - 1), "");
}

bool read_range(YamlMap& in, const std::string& key, AddressRange& into, int longest) {
  std::string text = into.str();
  in.read(key, text);
  const auto range = AddressRange::parse(text);
  if (!range || !range->is_private() || range->prefix > longest) {
    in.complain(key, fmt("'{}' must be a private range of /{} or wider, such as {}; not '{}'", key, longest,
                         into.str(), shown(text)));
    return false;
  }
  if (range->aligned().first != range->first) {
    in.complain(key, fmt("no range starts at {}; write {}", text, range->aligned().str()));
    return false;
  }
  into = *range;
  return true;
}

void AzureSpec::read(YamlMap& in, const AzureRules& rules) {
  read_place(in, *this);
  in.each("pools", [&](YamlMap& own) {
    if (all_pools().size() >= 100) return own.ignore_the_rest();
    Pool pool = read_pool(own, all_pools());
    rules.pool(own, pool);
    (pool.cpu_only() ? cpu_pools : pools).push_back(std::move(pool));
  });
  if (pools.empty() || all_pools().size() >= 100) {
    in.complain("pools",
                "the cluster needs 1 to 99 'pools', one of them with GPUs, such as "
                "[{size: Standard_ND96isr_H100_v5, count: 2}]");
  }
  system.count = rules.system_nodes;
  if (system.count > 0) read_system(in, system);
  in.section("storage", [&](YamlMap& own) { read_storage(own, *this, rules); });
  in.section("network", [&](YamlMap& own) {
    read_subnets(own, *this);
    if (read_range(own, "range", range, 22) && !subnet) check_room(own, "range", *this, rules);
    read_allowed(own, *this);
    if (rules.network) rules.network(own);
  });
  if (!in.has("network")) check_room(in, "pools", *this, rules);
  in.read("monitoring", monitoring);
  in.read("guest_health_reports", guest_health_reports);
  versions.amend(in);
}

std::vector<Pool> AzureSpec::all_pools() const {
  std::vector<Pool> all = pools;
  all.insert(all.end(), cpu_pools.begin(), cpu_pools.end());
  return all;
}

int AzureSpec::nodes() const {
  int total = 0;
  for (const Pool& pool : all_pools()) total += pool.count;
  return total;
}

bool AzureSpec::any(bool (*test)(const Pool&)) const { return std::ranges::any_of(pools, test); }

std::map<std::string, std::string> AzureSpec::subnets() const {
  const AddressRange last_quarter = range.part(range.prefix + 2, 3);
  return {{"all", range.str()},
          {"nodes", range.part(range.prefix + 1, 0).str()},
          {"lustre", range.part(range.prefix + 2, 2).str()},
          {"services", last_quarter.part(26, 0).str()},
          {"netapp", last_quarter.part(26, 1).str()},
          {"database", last_quarter.part(26, 2).str()},
          {"AzureBastionSubnet", last_quarter.part(26, 3).str()}};
}

}  // namespace muster::provision
