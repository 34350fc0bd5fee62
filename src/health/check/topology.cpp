#include "health/check/topology.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "health/parsers/infiniband/topology_file.hpp"
#include "health/rules/network/cabling.hpp"
#include "model/nvlink_domain.hpp"
#include "util/error.hpp"

namespace muster::health {
namespace {

using Host = Topology::Host;
using Port = Topology::Port;

Host host_of(const Node& node) {
  Host host{node.name, {}, nvlink_domain_of(node.observed)};
  const auto parts = node.observed.all(PartKind::rdma_port);
  const auto is_infiniband = [](const Part* part) { return part->text(metric::port_layer) == "infiniband"; };
  const bool infiniband = std::ranges::any_of(parts, is_infiniband);
  for (const Part* part : parts) {
    if (is_infiniband(part) != infiniband || part->text(metric::port_state) == "down") continue;
    std::string guid = canonical_guid(part->text(metric::port_guid));
    // An adapter with one port usually gives it its own GUID.
    if (guid.empty() && !contains(part->identity, ":")) guid = canonical_guid(part->identity);
    const auto rate = part->number(metric::port_rate);
    host.ports.push_back({printable(part->name()), guid, {}, 0, rate ? fmt("{} Gb/s", *rate) : ""});
  }
  return host;
}

/// Without its domain, unless it is an address.
std::string short_name(std::string_view name) {
  const bool address = name.find_first_not_of("0123456789.") == std::string_view::npos;
  return lower(address ? name : before(name, "."));
}

class Joiner {
 public:
  explicit Joiner(const std::vector<Node>& surveyed) {
    for (const Node& node : surveyed) {
      const size_t host = add_host(node.name);
      Host own = host_of(node);
      whole_.hosts[host].nvlink_domain = own.nvlink_domain;
      for (Port& port : own.ports) add_port(host, std::move(port));
      spoke_.push_back(!node.observed.all(PartKind::rdma_port).empty());
      add_alias(node.observed.host().text(metric::host_name), host);
    }
  }

  void add(Topology source) {
    std::vector<size_t> moved;
    for (const Topology::Switch& one : source.switches) moved.push_back(add_switch(one));
    for (Topology::Uplink& cable : source.uplinks) {
      cable.lower = moved[cable.lower];
      cable.upper = moved[cable.upper];
      if (cable.lower_port == 0 || cabled_.emplace(cable.lower, cable.lower_port).second)
        whole_.uplinks.push_back(std::move(cable));
    }
    claimed_.clear();
    for (Host& host : source.hosts) {
      for (Port& port : host.ports) {
        if (port.leaf) port.leaf = moved[*port.leaf];
      }
      merge(host);
    }
    std::ranges::move(source.counters, std::back_inserter(whole_.counters));
    std::ranges::move(source.unseen, std::back_inserter(whole_.unseen));
  }

  Topology finish() { return std::move(whole_); }

 private:
  static constexpr size_t ambiguous = SIZE_MAX;

  size_t add_host(const std::string& name) {
    const size_t host = whole_.hosts.size();
    whole_.hosts.push_back({name});
    if (!name.empty()) by_name_.emplace(lower(name), host);
    add_alias(name, host);
    return host;
  }

  void add_alias(std::string_view name, size_t host) {
    if (name.empty()) return;
    size_t& known = by_alias_.emplace(short_name(name), host).first->second;
    if (known != host) known = ambiguous;
  }

  void add_port(size_t host, Port port) {
    std::vector<Port>& ports = whole_.hosts[host].ports;
    if (!port.guid.empty()) by_guid_.emplace(port.guid, std::pair(host, ports.size()));
    ports.push_back(std::move(port));
  }

  size_t add_switch(Topology::Switch one) {
    if (const auto known = switches_.find(one.guid); known != switches_.end()) return known->second;
    if (switch_names_.contains(one.name) && one.guid.empty()) {
      throw InputError(fmt(
          "two files have a switch {}, and no GUID says whether it is the same; give only one", one.name));
    }
    if (switch_names_.contains(one.name)) one.name = "S-" + one.guid.substr(2);
    switch_names_.insert(one.name);
    if (!one.guid.empty()) switches_[one.guid] = whole_.switches.size();
    whole_.switches.push_back(std::move(one));
    return whole_.switches.size() - 1;
  }

  std::optional<size_t> find(const Host& host) const {
    for (const Port& port : host.ports) {
      if (const auto known = by_guid_.find(port.guid); known != by_guid_.end()) return known->second.first;
    }
    if (const auto named = by_name_.find(lower(host.name)); named != by_name_.end()) return named->second;
    const auto alias = by_alias_.find(short_name(host.name));
    if (alias == by_alias_.end() || alias->second == ambiguous || claimed_.contains(alias->second)) return {};
    // n1.east is not n1.west.
    const std::string& known = whole_.hosts[alias->second].name;
    const bool two_domains =
        contains(host.name, ".") && contains(known, ".") && short_name(known) == short_name(host.name);
    return two_domains ? std::nullopt : std::optional(alias->second);
  }

  static void complete(Port& known, const Port& more) {
    if (known.name.empty()) known.name = more.name;
    // The node's own word is the newer, and the file's says more.
    if (known.link.empty() || link_rate(known.link) == link_rate(more.link)) known.link = more.link;
    if (known.leaf) return;
    known.leaf = more.leaf;
    known.leaf_port = more.leaf_port;
  }

  void merge(const Host& host) {
    const auto found = find(host);
    const size_t at = found ? *found : add_host(host.name);
    claimed_.insert(at);
    Host& known = whole_.hosts[at];
    if (known.nvlink_domain.empty()) known.nvlink_domain = host.nvlink_domain;
    const bool was_placed = !leaves_of(known).empty();
    const bool spoke = at < spoke_.size() && spoke_[at];
    for (const Port& port : host.ports) {
      if (const auto same = by_guid_.find(port.guid); same != by_guid_.end()) {
        complete(whole_.hosts[same->second.first].ports[same->second.second], port);
      } else if (port.guid.empty() && port.name.empty()) {
        if (!was_placed) place_whole_host(known, port);
      } else if (const auto named = std::ranges::find(known.ports, port.name, &Port::name);
                 found && !port.name.empty() && named != known.ports.end()) {
        complete(*named, port);
      } else if (!spoke) {
        add_port(at, port);
      }
    }
  }

  /// Slurm says only that the node is on a leaf.
  static void place_whole_host(Host& host, const Port& port) {
    if (host.ports.empty() || host.ports[0].leaf) return host.ports.push_back(port);
    for (Port& own : host.ports) own.leaf = port.leaf;
  }

  Topology whole_;
  /// For each surveyed node, whether it listed its own ports, so that a file can add none.
  std::vector<bool> spoke_;
  std::unordered_map<std::string, size_t> by_name_;
  std::unordered_map<std::string, size_t> by_alias_;
  std::unordered_map<std::string, std::pair<size_t, size_t>> by_guid_;
  std::unordered_map<std::string, size_t> switches_;
  std::set<std::string> switch_names_;
  std::set<std::pair<size_t, int>> cabled_;
  /// The hosts that the present source has described.
  std::set<size_t> claimed_;
};

}  // namespace

Topology join_topologies(const std::vector<Node>& surveyed, std::vector<Topology> sources) {
  Joiner joiner(surveyed);
  // Lists of which node has which GUID come first, since their names are surer than an adapter's own.
  for (const bool lists : {true, false}) {
    for (Topology& source : sources) {
      if (source.switches.empty() == lists) joiner.add(std::exchange(source, {}));
    }
  }
  return joiner.finish();
}

Topology topology_of(const std::vector<Node>& surveyed, const Strings& files) {
  std::vector<Topology> sources;
  for (const std::string& file : files) std::ranges::move(read_topologies(file), std::back_inserter(sources));
  Topology whole = join_topologies(surveyed, std::move(sources));
  review_cabling(whole);
  if (!surveyed.empty()) whole.hosts.resize(surveyed.size());
  std::erase_if(whole.hosts, [](const Host& host) { return host.name.empty(); });
  return whole;
}

}  // namespace muster::health
