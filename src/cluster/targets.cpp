#include "cluster/targets.hpp"

#include <set>

#include "cluster/job_record.hpp"
#include "config/cluster_file.hpp"
#include "config/host_file.hpp"
#include "util/format.hpp"
#include "util/overwrite_guard.hpp"

namespace muster::cluster {
namespace {

bool names_hosts(const TargetSpec& spec) { return !spec.hosts.empty() || !spec.host_file.empty(); }

Backend backend_of(const TargetArguments& arguments, const Cluster& cluster) {
  if (arguments.slurm && arguments.kube) throw InputError("give --slurm or --kube, not both");
  if (arguments.all && cluster.targets.via == Backend::none)
    throw InputError("--all needs a muster.yaml with a 'nodes' section; see docs/reference/cluster-file.md");
  if (arguments.slurm) return Backend::slurm;
  if (arguments.kube) return Backend::kube;
  if (arguments.all) return cluster.targets.via;
  if (names_hosts(arguments.given)) return Backend::ssh;
  if (!arguments.job.empty() && cluster.targets.via == Backend::kube) return Backend::kube;
  return is_slurm_job_id(arguments.job) ? Backend::slurm : Backend::local;
}

void refuse_options_of_other_backends(const TargetSpec& given, Backend backend) {
  if (!given.partition.empty() && backend != Backend::slurm)
    throw InputError("--partition goes with --slurm");
  if (!(given.slurm.account + given.slurm.qos + given.slurm.reservation).empty() && backend != Backend::slurm)
    throw InputError("--account, --qos and --reservation go with --slurm");
  if (!(given.selector + given.queue + given.image).empty() && backend != Backend::kube)
    throw InputError("--selector, --queue and --image go with --kube");
}

/// Those of the hosts that have these names, and then the names that none has. No names leave the hosts as
/// they are.
std::vector<HostAddress> with_names(std::vector<HostAddress> hosts, const Strings& names) {
  if (names.empty()) return hosts;
  std::set<std::string> unmatched(names.begin(), names.end());
  std::erase_if(hosts, [&](const HostAddress& host) { return unmatched.erase(host.name) == 0; });
  for (const std::string& name : names) {
    if (unmatched.erase(name) != 0) hosts.push_back(parse_host_address(name));
  }
  return hosts;
}

}  // namespace

TargetSpec with_overrides(TargetSpec spec, const TargetSpec& given) {
  for (const auto field : {&TargetSpec::hosts, &TargetSpec::host_file, &TargetSpec::partition,
                           &TargetSpec::selector, &TargetSpec::name_space, &TargetSpec::image,
                           &TargetSpec::queue, &TargetSpec::jump, &TargetSpec::ssh_config}) {
    if (!(given.*field).empty()) spec.*field = given.*field;
  }
  for (const auto field : {&SlurmAccess::account, &SlurmAccess::qos, &SlurmAccess::reservation}) {
    if (!(given.slurm.*field).empty()) spec.slurm.*field = given.slurm.*field;
  }
  if (given.fanout) spec.fanout = given.fanout;
  return spec;
}

std::vector<HostAddress> hosts_of(const TargetSpec& spec) {
  std::vector<HostAddress> found =
      spec.host_file.empty() ? std::vector<HostAddress>() : config::read_host_file(spec.host_file);
  for (const std::string& name : expand_names(spec.hosts)) found.push_back(parse_host_address(name));
  if (found.empty() && !spec.hosts.empty())
    throw InputError(fmt("the host list '{}' leaves no host", printable(spec.hosts, 80)));
  std::set<std::string> seen;
  for (const HostAddress& host : found) {
    if (!seen.insert(host.name).second)
      throw InputError(fmt("{} is named twice; give each an alias in your SSH configuration", host.name));
  }
  return found;
}

Targets::Targets(const TargetArguments& arguments)
    : cluster_(config::load_cluster(arguments.config)), spec_(cluster_.targets) {
  const TargetSpec& given = arguments.given;
  // How to reach nodes always comes from the file; which nodes, only with --all.
  if (!arguments.all || names_hosts(given)) spec_.hosts = spec_.host_file = "";
  if (!arguments.all) spec_.partition = spec_.selector = "";
  spec_ = with_overrides(spec_, given);
  spec_.via = backend_of(arguments, cluster_);
  refuse_options_of_other_backends(given, spec_.via);
  // An SSH configuration can name commands, and an image runs as root on the nodes.
  const bool uses_ssh_config = !is_local() && !is_kube() && spec_.ssh_config != given.ssh_config;
  const bool uses_image = is_kube() && arguments.job.empty() && spec_.image != given.image;
  if (uses_ssh_config || uses_image) config::require_acceptance(cluster_);
  note_input(spec_.ssh_config);
}

bool Targets::has_ssh_settings() const {
  return cluster_.targets.via == Backend::ssh || !spec_.ssh_config.empty() || !spec_.jump.empty();
}

Targets Targets::narrowed_to(Strings names) const {
  Targets narrowed = *this;
  narrowed.narrowed_ = std::move(names);
  return narrowed;
}

Strings Targets::node_names() const {
  if (spec_.via == Backend::slurm) return slurm_transport(slurm_options(), {})->names();
  // Kubernetes' transport starts its pods as it is made.
  return is_kube() ? kube_node_names(kube_options()) : transport({})->names();
}

std::vector<HostAddress> Targets::hosts() const { return with_names(hosts_of(spec_), narrowed_); }

Strings Targets::named() const {
  Strings names;
  for (const HostAddress& host : hosts()) names.push_back(host.name);
  return names;
}

std::optional<NodeStates> Targets::pool() const {
  const std::string& name = is_kube() ? spec_.selector : spec_.partition;
  if (name.empty() || !is_scheduler(spec_.via)) return std::nullopt;
  std::vector<NodeState> states = scheduler()->nodes_in(name);
  if (states.empty()) throw InputError(fmt("'{}' matches no node", printable(name)));
  return NodeStates(std::move(states));
}

SshOptions Targets::ssh_options(Seconds connect_timeout) const {
  return {.jump = spec_.jump, .config = spec_.ssh_config, .connect_timeout = connect_timeout};
}

SlurmOptions Targets::slurm_options() const {
  return {.partition = spec_.partition,
          .nodes = named(),
          .usual_partition = cluster_.targets.partition,
          .access = spec_.slurm};
}

KubeOptions Targets::kube_options() const {
  return {.selector = spec_.selector,
          .nodes = named(),
          .name_space = spec_.name_space,
          .image = spec_.image,
          .queue = spec_.queue};
}

std::unique_ptr<Transport> Targets::ssh_to(const Strings& names, const ResourceRequest& resources) const {
  constexpr double usual_fanout = 64;
  return ssh_transport(with_names(hosts(), names), ssh_options(resources.start_timeout),
                       static_cast<size_t>(spec_.fanout.value_or(usual_fanout)));
}

std::unique_ptr<Transport> Targets::transport(const ResourceRequest& resources) const {
  try {
    if (spec_.via == Backend::slurm) return slurm_transport(slurm_options(), resources);
    if (spec_.via == Backend::kube) return kube_transport(kube_options(), resources);
  } catch (const SchedulerUnavailable& error) {
    return unavailable_transport(spec_.via, named(), error.what());
  }
  return spec_.via == Backend::ssh ? ssh_to({}, resources) : local_transport();
}

std::unique_ptr<Scheduler> Targets::scheduler(Backend hint) const {
  for (const Backend candidate : {spec_.via, hint, cluster_.targets.via}) {
    if (candidate == Backend::slurm) return slurm_scheduler();
    if (candidate == Backend::kube) return kube_scheduler();
  }
  return nullptr;
}

std::unique_ptr<Scheduler> Targets::required_scheduler(Backend hint) const {
  auto found = scheduler(hint);
  if (!found) throw InputError("which scheduler has these nodes? Add --slurm or --kube");
  return found;
}

}  // namespace muster::cluster
