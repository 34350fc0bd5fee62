#include "health/check/discovery.hpp"

#include <algorithm>
#include <set>

#include "cluster/fleet.hpp"
#include "health/check/topology.hpp"
#include "health/parsers/infiniband/topology_file.hpp"
#include "health/report/progress.hpp"
#include "health/rules/network/cabling.hpp"
#include "model/nvlink_domain.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

/// Each sends thousands of packets to the switches, and one that fails mostly fails on every node.
constexpr size_t most_discoveries = 3;
constexpr double discovery_timeouts = 12;

/// One line for each thing that is so, of all the nodes of which it is.
Strings fold_by_cause(const std::map<std::string, Strings>& nodes_by_cause) {
  Strings lines;
  for (const auto& [cause, nodes] : nodes_by_cause)
    lines.push_back(fmt("{}: {}", printable(fold_names(nodes), 300), printable(cause)));
  return lines;
}

class FabricSurvey final : public cluster::Conversation {
 public:
  FabricSurvey(cluster::Transport& transport, const DiscoveryOptions& options, Discovery& discovery)
      : discovery_(discovery),
        request_{.root = transport.root_for(options.root), .timeout = options.timeout},
        discovers_(options.switches && options.files.empty()),
        fleet_(transport, discovery.nodes, options.resources().start_timeout, options.timeout),
        surveyed_(discovery.nodes.size()) {}

  void carry_out() {
    fleet_.run(*this);
    progress_.finish();
  }

  void idle(size_t node) override {
    if (!surveyed_[node]) {
      surveyed_[node] = true;
      CheckRequest request = request_;
      request.survey = true;
      request.selection.only = {check_id::ib_ports, check_id::nvlink_fabric, label_survey};
      fleet_.ask(node, request);
    } else if (asked_ == node) {
      take_discovery(node);
    } else if (!discovers_) {
      fleet_.release(node);
    }
  }

  /// One node sees its whole subnet, so another is asked only if that one failed, or is on another subnet.
  void settled() override {
    if (!discovers_ || tried_.size() == most_discoveries) return;
    const auto node = next_to_ask();
    if (!node) return;
    CheckRequest request = request_;
    request.timeout *= discovery_timeouts;
    request.selection.only = {switch_discovery};
    tried_.insert(*node);
    asked_ = node;
    fleet_.ask(*node, request);
  }

  void progress(size_t /*node*/, const Observations& /*live*/) override {}
  void tick() override { progress_.show(fleet_.finished(), surveyed_.size()); }

 private:
  std::optional<size_t> next_to_ask() const {
    const auto unexplored = [&](const Part* port) {
      return port->text(metric::port_layer) == "infiniband" && port->text(metric::port_state) != "down" &&
             !found_.contains(std::string(port->text(metric::port_guid)));
    };
    for (size_t node = 0; node < surveyed_.size(); ++node) {
      if (fleet_.is_held(node) && !tried_.contains(node) &&
          std::ranges::any_of(discovery_.nodes[node].observed.all(PartKind::rdma_port), unexplored))
        return node;
    }
    return std::nullopt;
  }

  void take_discovery(size_t node) {
    Observations& observed = discovery_.nodes[node].observed;
    for (const Reading* output : observed.host().find_all(metric::discovery)) {
      try {
        discovery_.sources.push_back(read_ibnetdiscover(output->text()));
      } catch (const InputError& error) {
        observed.add_gap(switch_discovery, GapReason::failed,
                         fmt("ibnetdiscover's output, {}", error.what()));
        continue;
      }
      for (const Topology::Host& host : discovery_.sources.back().hosts) {
        for (const Topology::Port& port : host.ports) found_.insert(port.guid);
      }
    }
  }

  Discovery& discovery_;
  CheckRequest request_;
  bool discovers_;
  cluster::Fleet fleet_;
  Progress progress_{"Surveying"};
  std::vector<bool> surveyed_;
  std::optional<size_t> asked_;
  std::set<size_t> tried_;
  std::set<std::string> found_;
};

Strings unplaced(const Topology& topology, bool must_have_ports) {
  std::map<std::string, Strings> hosts;
  for (const Topology::Host& host : topology.hosts) {
    Strings ports;
    for (const Topology::Port& port : host.ports) {
      if (!port.leaf) ports.push_back(port.name.empty() ? "a port" : port.name);
    }
    if (host.name.empty() || (ports.empty() && !(host.ports.empty() && must_have_ports))) continue;
    const bool all = ports.size() == host.ports.size();
    hosts[all ? "on no known switch" : join_some(ports, 8) + " on no known switch"].push_back(host.name);
  }
  return fold_by_cause(hosts);
}

void keep_surveyed(size_t count, Cabling& cabling) {
  Topology& topology = cabling.topology;
  topology.hosts.resize(count);
  for (Torset& torset : cabling.torsets)
    std::erase_if(torset.hosts, [&](size_t host) { return host >= count; });
  std::erase_if(cabling.torsets, [](const Torset& torset) { return torset.hosts.empty(); });
  std::erase_if(cabling.findings, [&](const CablingFinding& finding) {
    return !finding.node.empty() && !cabling.labels.contains(finding.node);
  });
}

}  // namespace

cluster::ResourceRequest DiscoveryOptions::resources() const {
  return {.duration = (timeout * (10 + (most_discoveries * discovery_timeouts))) + 1min,
          .start_timeout = 3 * timeout};
}

Discovery read_sources(const DiscoveryOptions& options) {
  Discovery discovery;
  for (const std::string& file : options.files)
    std::ranges::move(read_topologies(file), std::back_inserter(discovery.sources));
  return discovery;
}

void survey(cluster::Transport& transport, const DiscoveryOptions& options, Discovery& discovery) {
  for (const std::string& name : transport.names()) discovery.nodes.push_back({.name = name});
  FabricSurvey(transport, options, discovery).carry_out();
  if (interrupted()) throw std::runtime_error("interrupted; nothing was written or changed");
  std::map<std::string, Strings> unseen;
  std::map<std::string, Strings> errors;
  for (Node& node : discovery.nodes) {
    // The name goes into Slurm's files and into labels.
    if (is_host_name(node.observed.host().text(metric::host_name))) transport.rename(node);
    for (const Gap& gap : node.observed.gaps) {
      if (gap.check == switch_discovery) {
        errors[gap.detail].push_back(node.name);
      } else if (gap.reason > GapReason::unavailable) {
        unseen[gap.detail].push_back(node.name);
      }
    }
  }
  discovery.unseen = fold_by_cause(unseen);
  discovery.errors = fold_by_cause(errors);
}

Cabling review(Discovery discovery, const DiscoveryOptions& options, bool only_surveyed) {
  Cabling cabling{.topology = join_topologies(discovery.nodes, std::move(discovery.sources))};
  Topology& topology = cabling.topology;
  cabling.findings = review_cabling(topology);
  cabling.torsets = torsets_of(topology);
  std::map<std::string, Strings> driverless;
  for (const Node& node : discovery.nodes) {
    Strings refused;
    cabling.labels[node.name] = labels_of(node.observed, refused);
    for (const Gap& gap : node.observed.gaps) {
      if (gap.check == check_id::gpu_driver && gap.reason <= GapReason::unavailable)
        driverless["no NVLink domain was read: " + gap.detail].push_back(node.name);
    }
  }
  if (only_surveyed) keep_surveyed(discovery.nodes.size(), cabling);

  const auto note = [&](const Strings& lines) {
    std::ranges::copy(lines, std::back_inserter(topology.unseen));
  };
  note(discovery.unseen);
  note(fold_by_cause(driverless));
  if (!options.switches) return cabling;
  const Strings astray = unplaced(topology, only_surveyed);
  if (!astray.empty()) note(discovery.errors);
  const auto in_a_domain = [](const Topology::Host& host) { return !host.nvlink_domain.empty(); };
  if (!topology.switches.empty()) {
    note(astray);
  } else if (!astray.empty() || std::ranges::none_of(topology.hosts, in_a_domain)) {
    const bool untried = options.files.empty() && discovery.errors.empty();
    note(
        {fmt("no switch is known{}; give --from the output of ibnetdiscover or sharp_cmd, or a topology.conf",
             untried ? ", and no node has an InfiniBand link to one" : "")});
  }
  return cabling;
}

}  // namespace muster::health
