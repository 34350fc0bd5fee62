#include "formats/cluster_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"

namespace muster {
namespace {

Strings read_hosts(YamlMap& in, const std::string& key, std::string& text) {
  Strings lists;
  in.read(key, lists);
  text = join(lists, ",");
  try {
    return expand_names(text);
  } catch (const InputError& error) {
    in.complain(key, error.what());
    return {};
  }
}

/// A file is found from the folder of muster.yaml, wherever muster is run.
std::string beside(const Path& file, const std::string& name) {
  return name.empty() ? name : within(file.parent(), name).str();
}

void read_reach(YamlMap& in, const Path& file, Reach& reach) {
  reach.via = "ssh";
  in.read("via", reach.via);
  reach.via = lower(reach.via);
  if (const Strings ways{"ssh", "slurm", "kube"}; !contains(ways, reach.via)) {
    in.complain("via", fmt("'via' cannot be '{}'{}", printable(reach.via), suggestion(reach.via, ways)));
  }
  read_hosts(in, "hosts", reach.hosts);
  in.read("hostfile", reach.host_file);
  in.read("jump", reach.jump);
  in.read("ssh_config", reach.ssh_config);
  in.read("fanout", reach.fanout);
  in.read("partition", reach.partition);
  in.read("selector", reach.selector);
  in.read("namespace", reach.name_space);
  in.read("image", reach.image);
  in.read("queue", reach.queue);
  if (reach.via == "ssh" && reach.hosts.empty() && reach.host_file.empty())
    in.complain("via", "nodes reached by SSH need 'hosts' or 'hostfile'");
  if (reach.fanout && (*reach.fanout < 1 || *reach.fanout > 10000))
    in.complain("fanout", "'fanout' must be from 1 to 10000");
  reach.host_file = beside(file, reach.host_file);
  reach.ssh_config = beside(file, reach.ssh_config);
}

SiteCheck read_check(YamlMap& in, const std::vector<SiteCheck>& others) {
  SiteCheck check;
  std::optional<double> timeout;
  in.read("name", check.name);
  in.read("run", check.command);
  in.read_duration("timeout", timeout);
  in.read("only_warns", check.only_warns);
  if (check.name.empty() || std::ranges::count(others, check.name, &SiteCheck::name) != 0)
    in.complain("name", "a check needs a 'name' of its own");
  if (check.command.empty())
    in.complain("run", "a check needs 'run', a shell command that exits 0 when all is well");
  if (timeout && (*timeout < 0.1 || *timeout > 3600))
    in.complain("timeout", "'timeout' must be from 0.1s to 1h");
  check.timeout = timeout.value_or(check.timeout);
  return check;
}

Waiver read_waiver(YamlMap& in) {
  Waiver waiver;
  std::string text;
  in.read("check", waiver.check);
  waiver.nodes = read_hosts(in, "nodes", text);
  in.read("component", waiver.component);
  in.read("cause", waiver.cause);
  in.read("reason", waiver.reason);
  std::string date;
  in.read("until", date);
  const auto until = parse_iso_time(date);
  if (waiver.check.empty()) in.complain("check", "a waiver needs the 'check' that it is about");
  if (waiver.reason.empty()) in.complain("reason", "a waiver needs a 'reason'");
  if (!until) in.complain("until", "a waiver needs an expiry, written like 'until: 2027-01-31'");
  // A date alone means through that day.
  waiver.until = until.value_or(0) + (date.size() == 10 ? 86400 : 0);
  return waiver;
}

/// The file can name commands to run on every node, so one that was only found must be ours or root's.
std::string find_cluster_file() {
  for (const char* path : {"muster.yaml", "/etc/muster/muster.yaml"}) {
    struct stat status{};
    if (stat(path, &status) != 0) continue;
    if ((status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & S_IWOTH) == 0) return path;
    throw InputError(
        fmt("{} belongs to another user, or anyone may write to it; give --config {} if you trust it", path,
            path));
  }
  return "";
}

}  // namespace

Cluster load_cluster(const std::string& path, const YamlMap::Reader& provisioning) {
  const Path file(path.empty() ? find_cluster_file() : path);
  Cluster cluster;
  if (file.str().empty()) return cluster;
  cluster.file = file.str();
  YamlMap::read_document(file.str(), read_yaml_file(file.str()), [&](YamlMap& top) {
    std::optional<double> number;
    top.read("version", number);
    if (number != 1) top.complain("version", "this muster reads cluster files that say 'version: 1'");
    top.read("profile", cluster.profile);
    if (contains(cluster.profile, ".y") || contains(cluster.profile, "/"))
      cluster.profile = beside(file, cluster.profile);
    top.section("nodes", [&](YamlMap& in) { read_reach(in, file, cluster.reach); });
    top.section("cluster", provisioning);
    top.section("drain", [&](YamlMap& in) {
      in.read("max_percent", number = cluster.drain_percent);
      if (number > 100) in.complain("max_percent", "'max_percent' must be from 0 to 100");
      cluster.drain_percent = *number;
    });
    top.section("history", [&](YamlMap& in) {
      in.read_duration("keep", number = cluster.retention.seconds);
      cluster.retention.seconds = *number;
      in.read("max_runs", number = cluster.retention.runs);
      if (number < 1) in.complain("max_runs", "'max_runs' must be at least 1");
      cluster.retention.runs = *number;
    });
    top.each("checks", [&](YamlMap& in) { cluster.checks.push_back(read_check(in, cluster.checks)); });
    top.each("waivers", [&](YamlMap& in) { cluster.waivers.push_back(read_waiver(in)); });
  });
  return cluster;
}

}  // namespace muster
