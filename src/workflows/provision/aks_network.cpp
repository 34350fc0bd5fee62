#include "workflows/provision/aks_network.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "util/format.hpp"
#include "workflows/provision/azure_client.hpp"

namespace muster::provision {

void AksNetwork::read(YamlMap& in, const AzureSpec& spec) {
  const bool pods_read = read_range(in, "pods", pods, 24);
  read_range(in, "services", services, 24);
  in.read_whole("pods_per_node", pods_per_node, 30, 250);
  if (services.prefix < 13) in.complain("services", "AKS needs 'services' to be /13 or narrower");
  if (pods_read) check_room(in, "pods", spec);
  const AddressRange kept = *AddressRange::parse("172.30.0.0/15");
  const std::array<std::pair<std::string, AddressRange>, 3> ranges{
      {{"range", spec.range}, {"pods", pods}, {"services", services}}};
  // Only Azure knows the ranges of a network that is there.
  const size_t first = spec.subnet ? 1 : 0;
  for (size_t i = first; i < ranges.size(); ++i) {
    const auto& [key, range] = ranges[i];
    if (range.overlaps(kept)) in.complain(key, fmt("AKS keeps {} for itself; move '{}'", kept.str(), key));
    for (const auto& [other_key, other] : std::span(ranges).subspan(first, i - first)) {
      if (!range.overlaps(other)) continue;
      in.complain(in.has(key) ? key : other_key,
                  fmt("'{}' ({}) overlaps '{}' ({}); move one", key, range.str(), other_key, other.str()));
    }
  }
}

void AksNetwork::require_apart(const Strings& network_ranges) const {
  for (const std::string& text : network_ranges) {
    const auto range = AddressRange::parse(text);
    for (const auto& [key, own] : {std::pair("pods", pods), {"services", services}}) {
      if (!range || !range->overlaps(own)) continue;
      throw std::runtime_error(
          fmt("the network's range {} overlaps '{}' ({}); move that under 'network'", text, key, own.str()));
    }
  }
}

Egress egress_of(const std::string& subnet_id) {
  const auto properties = [](const std::string& id) {
    return id.empty() ? Json() : member(network_resource(id), "properties");
  };
  const Json subnet = properties(subnet_id);
  Egress egress{.type = "loadBalancer"};
  if (const Json gateway = properties(text_at(subnet, "/natGateway/id")); !gateway.is_null()) {
    egress.type = "userAssignedNATGateway";
    for (const auto& [list, field] :
         {std::pair("publicIpAddresses", "ipAddress"), {"publicIpPrefixes", "ipPrefix"}}) {
      for (const Json& own : elements(gateway, list))
        egress.addresses.push_back(text_in(properties(text_in(own, "id")), field));
    }
    std::erase(egress.addresses, "");
  }
  const Json table = properties(text_at(subnet, "/routeTable/id"));
  for (const Json& route : elements(table, "routes")) {
    const bool is_default = text_at(route, "/properties/addressPrefix") == "0.0.0.0/0";
    if (is_default && text_at(route, "/properties/nextHopType") != "Internet")
      egress.type = "userDefinedRouting";
  }
  return egress;
}

/// Each node takes a /24 for its pods, however few it runs.
void AksNetwork::check_room(YamlMap& in, const std::string& key, const AzureSpec& spec) const {
  const int nodes = spec.nodes() + spec.system.count + spare_nodes;
  const int prefix = AddressRange::prefix_for(uint64_t{256} * nodes);
  if (prefix >= pods.prefix) return;
  in.complain(key, fmt("the pods' range {} serves {}, and there may be {}; under 'network', set 'pods' to "
                       "a /{}, such as {}",
                       pods.str(), count_of(pods.size() >> 8, "node"), nodes, prefix,
                       AddressRange{0x64400000, prefix}.str()));
}

}  // namespace muster::provision
