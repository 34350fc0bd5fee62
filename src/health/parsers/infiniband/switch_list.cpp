// Slurm's topology.conf, for its tree and block plugins, and the output of `sharp_cmd topology`.

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "health/parsers/infiniband/topology_file.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::health {
namespace {

/// Ranges let a short file name a great many.
constexpr size_t most_names = 2000000;

using Settings = std::unordered_map<std::string, std::string>;

/// `Key=value Key = "value"`, with the keys in lower case.
Settings settings_of(std::string line) {
  std::erase(line, '"');
  Settings settings;
  const auto pieces = split(line, '=');
  std::string key = lower(trim(pieces[0]));
  for (size_t i = 1; i < pieces.size(); ++i) {
    const std::string_view piece = trim(pieces[i]);
    const size_t next_key = i + 1 < pieces.size() ? piece.find_last_of(" \t") + 1 : piece.size();
    settings[key] = trim(piece.substr(0, next_key));
    key = lower(piece.substr(next_key));
  }
  return settings;
}

class SwitchList {
 public:
  void read(std::string_view line) {
    statement_ += trim(before(line, "#"));
    if (statement_.ends_with('\\')) return statement_.pop_back();
    Settings settings = settings_of(std::exchange(statement_, ""));
    if (settings.contains("switchname")) {
      add_switch(settings);
    } else if (settings.contains("blockname")) {
      add_block(settings);
    } else if (settings.contains("nodes") || settings.contains("switches")) {
      throw InputError("it has no SwitchName or BlockName");
    } else if (lower(line).starts_with("include ")) {
      throw InputError("Include is not followed; join the files into one");
    }
  }

  Topology finish() {
    if (!statement_.empty()) throw InputError("it is truncated: its last line ends in a backslash");
    if (found_.switches.empty() && found_.hosts.empty()) throw InputError("it defines no switch or block");
    std::set<std::pair<size_t, size_t>> joined;
    for (const auto& [parent, name] : children_) {
      const auto child = switches_.find(name);
      if (child == switches_.end()) {
        throw InputError(fmt("{} lists the switch {}, which no line defines; is the file cut short?",
                             found_.switches[parent].name, printable(name, 80)));
      }
      if (joined.emplace(parent, child->second).second && !joined.contains({child->second, parent}))
        found_.uplinks.push_back({child->second, parent});
    }
    // SHARP lists a switch's neighbours above it as well as those below.
    if (joined.size() != found_.uplinks.size() || !level_as_written()) assign_levels(found_);
    return std::move(found_);
  }

 private:
  Strings names_in(const std::string& list) {
    Strings names = expand_names(list);
    names_ += names.size();
    if (names_ > most_names) throw InputError(fmt("it lists more than {} names", most_names));
    return names;
  }

  Topology::Host& host(const std::string& name) {
    if (!is_host_name(name)) throw InputError(fmt("'{}' is not a valid host name", printable(name, 80)));
    const auto [place, added] = hosts_.emplace(name, found_.hosts.size());
    if (hosts_.size() > most_hosts) throw InputError(fmt("it names more than {} hosts", most_hosts));
    if (added) found_.hosts.push_back({name});
    return found_.hosts[place->second];
  }

  void add_switch(Settings& settings) {
    const size_t position = found_.switches.size();
    const std::string name = printable(settings["switchname"], 255);
    if (words(name).size() != 1 || (settings["nodes"].empty() && settings["switches"].empty()))
      throw InputError("a switch needs a SwitchName, and Nodes or Switches");
    if (!switches_.emplace(name, position).second) throw InputError(fmt("{} is defined twice", name));
    found_.switches.push_back({name});
    for (std::string& child : names_in(settings["switches"]))
      children_.emplace_back(position, std::move(child));
    for (const std::string& node : names_in(settings["nodes"])) {
      if (const std::string guid = lower(node).starts_with("0x") ? canonical_guid(node) : ""; !guid.empty()) {
        found_.hosts.push_back({"", {{"", guid, position}}});
      } else {
        host(node).ports.push_back({.leaf = position});
      }
    }
  }

  void add_block(Settings& settings) {
    std::string domain = printable(settings["blockname"], 255);
    if (domain.empty()) throw InputError("a block needs a BlockName");
    // muster and CycleCloud both name a block after its domain.
    if (domain.starts_with("block_") && domain.size() >= 42) {
      domain.erase(0, 6);
      std::ranges::replace(domain, '_', '.');
    }
    for (const std::string& node : names_in(settings["nodes"])) {
      if (!std::exchange(host(node).nvlink_domain, domain).empty())
        throw InputError(fmt("{} is in a second block", node));
    }
  }

  /// Puts each switch above all its children. False if they form a ring.
  bool level_as_written() {
    std::vector<std::vector<size_t>> parents(found_.switches.size());
    std::vector<size_t> waiting(parents.size());
    for (const Topology::Uplink& cable : found_.uplinks) {
      parents[cable.lower].push_back(cable.upper);
      ++waiting[cable.upper];
    }
    std::vector<size_t> done;
    for (size_t at = 0; at < waiting.size(); ++at) {
      if (waiting[at] == 0) done.push_back(at);
    }
    for (size_t next = 0; next < done.size(); ++next) {
      for (const size_t parent : parents[done[next]]) {
        int& level = found_.switches[parent].level;
        level = std::max(level, found_.switches[done[next]].level + 1);
        if (--waiting[parent] == 0) done.push_back(parent);
      }
    }
    return done.size() == waiting.size();
  }

  Topology found_;
  std::string statement_;
  std::unordered_map<std::string, size_t> switches_;
  std::unordered_map<std::string, size_t> hosts_;
  std::vector<std::pair<size_t, std::string>> children_;
  size_t names_ = 0;
};

}  // namespace

bool is_switch_list(std::string_view text) {
  const std::string plain = lower(text);
  return contains(plain, "switchname") || contains(plain, "blockname");
}

Topology read_switch_list(std::string_view text) {
  SwitchList list;
  for_each_line(text, [&](std::string_view line) { list.read(line); });
  return list.finish();
}

}  // namespace muster::health
