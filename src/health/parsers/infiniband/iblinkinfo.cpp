// iblinkinfo (rdma-core, infiniband-diags/iblinkinfo.c): a line for each port under a heading for each switch
// and adapter, or with --line all in one. Only --line gives the far end's GUID.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "health/parsers/infiniband/cable_list.hpp"
#include "health/parsers/infiniband/topology_file.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace iblinkinfo {

using EndKind = CableEnd::Kind;

struct End : CableEnd {
  std::string lid;

  /// LIDs are all zero until a subnet manager has run.
  std::string name() const { return fmt("{} {}", lid, description); }
};

struct Link {
  End near;
  End far;
  /// Such as "4xNDR", or "" for a speed that the tool did not know.
  std::string speed;
  /// In lower case: "active", "initialize" or "armed".
  std::string state;
  /// The width that both ends support, if it is narrower.
  std::optional<double> possible_width;
};

bool is_port_line(std::string_view line) { return contains(line, "] ==("); }

bool is_heading(std::string_view line) {
  return starts_with_any(line, {"Switch: 0x", "Switch 0x"}) ||
         (starts_with_any(line, {"CA: ", "Router: "}) && line.ends_with(':'));
}

bool starts(std::string_view line) {
  return is_heading(line) || (!line.empty() && is_digit(line[0]) && is_port_line(line));
}

bool continues(std::string_view line) { return is_digit(line[0]); }

[[noreturn]] void refuse_line() {
  throw InputError("it is cut short or damaged; save iblinkinfo's output again");
}

/// "4xEDR" for "4X 25.78125 Gbps Active/ LinkUp".
std::string speed_in(std::string_view text) {
  constexpr auto names = std::to_array<std::pair<double, const char*>>({{200, "XDR"},
                                                                        {100, "NDR"},
                                                                        {50, "HDR"},
                                                                        {25, "EDR"},
                                                                        {14, "FDR"},
                                                                        {10, "QDR"},
                                                                        {5, "DDR"},
                                                                        {2.5, "SDR"}});
  const auto parts = words(text);
  if (parts.size() < 2) return "";
  const auto lanes = leading_number(parts[0]);
  const auto* const name =
      std::ranges::find_if(names, [&](const auto& row) { return parse_number(parts[1]) >= row.first; });
  if (!lanes || name == names.end()) return "";
  return fmt("{}x{}", *lanes, mentions_any(text, {"fdr10"}) ? "FDR10" : name->second);
}

/// `[GUID] ["DESCRIPTION"] LID PORT[EXTERNAL] ["DESCRIPTION"]`
void read_end(std::string_view text, End& end) {
  const size_t first = text.find('"');
  const size_t last = text.rfind('"');
  std::string numbers(text.substr(0, first));
  if (first != last) {
    end.description = trim(text.substr(first + 1, last - first - 1));
    numbers += text.substr(last + 1);
  }
  const auto parts = words(before(numbers, "["));
  if (parts.size() < 2 || parts.size() > 3) refuse_line();
  const auto port = parse_integer(parts.back());
  if (!port || *port < 0 || *port > 255) refuse_line();
  end.port = static_cast<int>(*port);
  end.lid = parts[parts.size() - 2];
  if (parts.size() == 3) end.guid = canonical_guid(parts[0]);
}

End end_under(std::string_view heading) {
  End end;
  std::string_view rest = trim(after(heading, " "));
  if (starts_with_any(heading, {"Switch"})) {
    end.kind = EndKind::crossbar;
    end.guid = canonical_guid(before(before(rest, " "), ":"));
    if (end.guid.empty()) refuse_line();
    rest = after(rest, " ");
  }
  if (starts_with_any(heading, {"Router"})) end.kind = EndKind::router;
  end.description = trim(rest.substr(0, rest.rfind(':')));
  return end;
}

class Listing {
 public:
  explicit Listing(std::string_view text) {
    End heading;
    for_each_line(text, [&](std::string_view line) {
      if (is_heading(line)) {
        heading = end_under(line);
        if (heading.kind == EndKind::crossbar) switches_[heading.guid] = heading;
      } else if (is_port_line(line)) {
        read_port(line, heading);
      }
    });
    find_switches();
    find_far_ends();
  }

  const std::vector<Link>& links() const { return links_; }

  Topology topology() const {
    CableList cables;
    for (const auto& [guid, end] : switches_) cables.add_switch(end);
    const bool lists_adapters =
        std::ranges::any_of(links_, [](const Link& link) { return link.near.kind == EndKind::adapter; });
    for (const Link& link : links_) {
      const Cable cable{link.near, link.far, link.speed, defect_of(link)};
      cables.add(cable);
      // --switches-only lists a host's cable once.
      if (!lists_adapters && link.far.kind == EndKind::adapter) cables.add(cable);
    }
    Topology found = cables.topology();
    if (!unanswered_.empty())
      found.unseen.push_back(fmt("the far end did not answer at {}", join_some(unanswered_, 4)));
    return found;
  }

 private:
  static std::string defect_of(const Link& link) {
    if (link.state != "active") return fmt("is up, but its state is {}", link.state);
    return link.possible_width
               ? fmt("runs at {}, though both ends have {} lanes", link.speed, *link.possible_width)
               : "";
  }

  void read_port(std::string_view line, const End& heading) {
    Link link{.near = line.starts_with("0x") && contains(before(line, "==("), "\"") ? End() : heading};
    read_end(before(line, " ==("), link.near);
    if (link.near.guid.empty() || !contains(line, "==>")) refuse_line();
    ports_[link.near.guid].insert(link.near.port);
    const std::string_view state = before(after(line, "==("), "==>");
    const std::string_view far = after(line, "==>");
    const auto before_slash = words(before(state, "/"));
    link.state = before_slash.empty() ? "" : lower(printable(before_slash.back(), 20));
    if (link.state == "down") return;
    if (!far.ends_with(')') && !mentions_any(far, {"not available"})) refuse_line();
    if (!far.ends_with(')') || trim(far).starts_with('['))
      return unanswered_.push_back(
          fmt("port {} of {}", link.near.port, printable(link.near.description, 60)));
    read_end(far.substr(0, far.rfind('"') + 1), link.far);
    link.speed = speed_in(state);
    const std::string hint = lower(far.substr(far.rfind('"') + 1));
    const std::string_view could_be = before(after(hint, "could be "), " ");
    // Its hints of a higher speed, or of more than the usual four lanes, are left out: a cable may allow
    // neither.
    const double width = contains(could_be, "x") ? std::min(leading_number(could_be).value_or(0), 4.0) : 0;
    if (leading_number(link.speed).value_or(width) < width) link.possible_width = width;
    links_.push_back(std::move(link));
  }

  /// --line has no headings. There, an adapter's GUID is that of one port, and a switch's that of all.
  void find_switches() {
    for (Link& link : links_) {
      const std::set<int>& ports = ports_[link.near.guid];
      if (ports.size() == 1 && link.near.port <= most_adapter_ports) continue;
      link.near.kind = EndKind::crossbar;
      switches_.emplace(link.near.guid, link.near);
    }
  }

  void find_far_ends() {
    std::map<std::string, const End*> by_cable;
    std::map<std::string, const End*> switches_by_name;
    const auto cable_key = [](const End& from, const End& to) {
      return fmt("{}\n{}\n{}\n{}", from.name(), from.port, to.name(), to.port);
    };
    for (const Link& link : links_) {
      by_cable[cable_key(link.near, link.far)] = &link.near;
      if (link.near.kind == EndKind::crossbar) switches_by_name[link.near.name()] = &link.near;
    }
    for (Link& link : links_) {
      const auto other = by_cable.find(cable_key(link.far, link.near));
      const auto named = switches_by_name.find(link.far.name());
      const End* known = named == switches_by_name.end() ? nullptr : named->second;
      if (other != by_cable.end()) known = other->second;
      if (known != nullptr) {
        link.far.kind = known->kind;
        link.far.guid = known->guid;
        continue;
      }
      if (link.far.port > most_adapter_ports ||
          mentions_any(link.far.description, {"mf0;", "switch", "quantum"}))
        link.far.kind = EndKind::crossbar;
      if (link.far.guid.empty()) link.far.guid = fmt("--lid{}", link.far.lid);
    }
  }

  static constexpr int most_adapter_ports = 4;

  std::vector<Link> links_;
  std::map<std::string, End> switches_;
  /// By GUID.
  std::map<std::string, std::set<int>> ports_;
  Strings unanswered_;
};

/// A host's port that is not active, or is narrow, is that host's fault as well as the fabric's.
std::vector<Node> hosts_with_odd_ports(const Listing& listing) {
  std::map<std::string, Observations> hosts;
  for (const Link& link : listing.links()) {
    if (link.state == "active" && !link.possible_width) continue;
    for (const End* end : {&link.near, &link.far}) {
      if (end->kind != EndKind::adapter) continue;
      const auto [host, port] = host_and_port(*end);
      Observations& observed = hosts[host];
      if (observed.parts.size() == most_ports_in_a_report) continue;
      Part& part = observed.part(PartKind::rdma_port, port.empty() ? end->guid : port);
      if (!part.readings.empty()) continue;
      part.add_text(metric::link_state, link.state);
      part.add(metric::link_width, leading_number(link.speed));
      part.add(metric::link_width_possible, link.possible_width);
    }
  }
  std::vector<Node> nodes;
  for (auto& [name, observed] : hosts) nodes.push_back({.name = name, .observed = std::move(observed)});
  return nodes;
}

Report read(std::string_view text) {
  const Listing listing(text);
  return {hosts_with_odd_ports(listing), listing.topology()};
}

}  // namespace iblinkinfo
}  // namespace

bool is_iblinkinfo(std::string_view text) { return iblinkinfo::is_port_line(text); }

Topology read_iblinkinfo(std::string_view text) {
  const iblinkinfo::Listing listing(text);
  Topology found = listing.topology();
  // A topology has no place for the state of a host's cable.
  for (const Node& host : iblinkinfo::hosts_with_odd_ports(listing)) {
    for (const Part& port : host.observed.parts) {
      if (const std::string_view state = port.text(metric::link_state); state != "active")
        found.unseen.push_back(
            fmt("the link of {} {} is up, but its state is {}", host.name, port.key, state));
    }
  }
  return found;
}

ReportKind iblinkinfo_kind() {
  return {.name = "iblinkinfo's listing",
          .starts = iblinkinfo::starts,
          .continues = iblinkinfo::continues,
          .detect = is_iblinkinfo,
          .read = iblinkinfo::read};
}

}  // namespace muster::health
