// mlxlink and mstlink, as text or with --json (Mellanox/mstflint, mlxlink/modules/mlxlink_commander.cpp). The
// report does not name its port, so the command above it does, if it is there.

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "health/parsers/report_kind.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {
namespace mlxlink {

struct Port {
  std::string name;
  /// By lower-case name. The first of a name counts, since the sections on the module repeat some.
  std::map<std::string, std::string> values;
  bool has_counters = false;
};

/// The device and port of "root@n1:~# mlxlink -d mlx5_0 -p 2 -c"; "" for another line.
std::string port_in_command(std::string_view line) {
  if (!contains(line, "link -") || !mentions_any(line, {"mlxlink -", "mstlink -"})) return "";
  const auto parts = words(after(line, "link "));
  std::string device;
  std::string port;
  for (size_t at = 1; at < parts.size(); ++at) {
    if (parts[at - 1] == "-d" || parts[at - 1] == "--device") device = printable(base_name(parts[at]), 80);
    if (parts[at - 1] == "-p" || parts[at - 1] == "--port") port = ":" + printable(parts[at], 20);
  }
  return device.empty() ? "" : device + port;
}

bool is_section(std::string_view line) {
  return starts_with_any(line,
                         {"Operational Info", "Troubleshooting Info", "Physical Counters and BER Info"});
}

bool starts(std::string_view line) { return is_section(line) || !port_in_command(line).empty(); }

bool is_complaint(std::string_view line) { return line.starts_with("-E- Failed to open device"); }

bool continues(std::string_view line) {
  return is_complaint(line) || line.starts_with("--") || contains(line, " : ") || contains(line, "\t: ") ||
         (line.size() < 60 && (line.ends_with(" Info") || line.ends_with(" Information")));
}

bool claims(std::string_view document) { return contains(document, "\"Operational Info\""); }

bool detect(std::string_view text) {
  return claims(text) || std::ranges::any_of(filled_lines(text), is_section);
}

std::vector<Port> ports_in_text(std::string_view text) {
  std::vector<Port> ports;
  std::string named;
  for (const std::string_view line : filled_lines(text)) {
    if (const std::string name = port_in_command(line); !name.empty()) {
      named = name;
    } else if (is_section(line)) {
      if (ports.empty() || !named.empty() || starts_with_any(line, {"Operational"}))
        ports.push_back({.name = std::exchange(named, "")});
      if (starts_with_any(line, {"Physical Counters"})) ports.back().has_counters = true;
    } else if (!ports.empty() && contains(line, ":") && ports.back().values.size() < 200) {
      ports.back().values.emplace(lower(trim(before(line, ":"))), printable(after(line, ":"), 200));
    }
    if (ports.size() > most_ports_in_a_report) throw InputError("it describes more than 1024 ports");
  }
  return ports;
}

std::vector<Port> ports_in_json(std::string_view text) {
  std::vector<Port> ports;
  for (const Json& document : parse_json_documents(text)) {
    if (ports.size() == most_ports_in_a_report) throw InputError("it describes more than 1024 ports");
    Port& port = ports.emplace_back();
    const Json& output = at(document, "/result/output");
    for (const char* section :
         {"Operational Info", "Supported Info", "Troubleshooting Info", "Physical Counters and BER Info"}) {
      for (const auto& [name, value] : member(output, section).items())
        port.values.emplace(lower(name), text_of(value));
    }
  }
  return ports;
}

/// The Gb/s of a lane, for each InfiniBand speed in "0x000000f1 (NDR,HDR,EDR,SDR)".
std::vector<double> lane_rates_under(const Port& port, const std::string& name) {
  const auto found = port.values.lower_bound(name);
  std::vector<double> rates;
  if (found == port.values.end() || !found->first.starts_with(name)) return rates;
  for (const std::string_view speed : split(before(after(found->second, "("), ")"), ','))
    rates.push_back(link_rate(fmt("1x{}", trim(speed))));
  return rates;
}

void read_infiniband_speed(Port& port, Part& part) {
  const std::string speed = lower(port.values["speed"]);
  const double rate = link_rate(fmt("1x{}", after(speed, "ib-")));
  if (rate <= 0) return;
  part.add(metric::lane_rate, rate);
  part.add(metric::link_width, leading_number(port.values["width"]));
  const std::vector<double> of_cable = lane_rates_under(port, "supported cable speed");
  double possible = 0;
  for (const double enabled : lane_rates_under(port, "enabled link speed")) {
    if (std::ranges::count(of_cable, enabled) > 0) possible = std::max(possible, enabled);
  }
  if (possible > 0) part.add(metric::lane_rate_possible, possible);
}

void add_port(Port port, Observations& observed) {
  Part& part = observed.part(PartKind::rdma_port, port.name);
  auto& values = port.values;
  if (port.has_counters && !values.contains("effective physical ber"))
    observed.add_gap(check_id::ib_link, GapReason::failed, "mlxlink's counters are cut short", part.key);
  part.add_text(metric::link_state, lower(values["state"]));
  part.add(metric::link_opcode, parse_number(values["status opcode"]));
  part.add_text(metric::link_advice, values["recommendation"]);
  part.add(metric::link_ber, parse_number(values["raw physical ber"]), {}, "raw");
  part.add(metric::link_ber, parse_number(values["effective physical ber"]), {}, "effective");
  part.add(metric::link_ber, parse_number(values["symbol ber"]), {}, "symbol");
  part.add(metric::link_downed, parse_number(values["link down counter"]));
  part.add(metric::link_recoveries, parse_number(values["link error recovery counter"]));
  read_infiniband_speed(port, part);
  if (values["state"].empty() || values["recommendation"].empty()) {
    observed.add_gap(check_id::ib_link, GapReason::failed,
                     "mlxlink's report lacks the port's state or its troubleshooting section", part.key);
  }
}

Observations read(std::string_view text) {
  const size_t document = trim(text).starts_with('{') ? 0 : text.find("\n{");
  std::vector<Port> ports = ports_in_text(text);
  if (document != std::string_view::npos)
    std::ranges::move(ports_in_json(text.substr(document)), std::back_inserter(ports));
  Observations observed;
  std::map<std::string, int> uses;
  for (Port& port : ports) {
    if (port.name.empty()) port.name = "port";
    // A second look at one port must not hide the first.
    if (const int use = ++uses[port.name]; use > 1) port.name += fmt("#{}", use);
    add_port(std::move(port), observed);
  }
  if (observed.empty()) throw InputError("mlxlink's report describes no port");
  const auto lines = filled_lines(text);
  if (const auto complaint = std::ranges::find_if(lines, is_complaint); complaint != lines.end()) {
    observed.add_gap(check_id::ib_link, GapReason::failed,
                     "mlxlink could not describe every port: " + printable(*complaint, 160));
  }
  return observed;
}

}  // namespace mlxlink
}  // namespace

ReportKind mlxlink_kind() {
  return {.name = "mlxlink's report",
          .starts = mlxlink::starts,
          .continues = mlxlink::continues,
          .claims = mlxlink::claims,
          .detect = mlxlink::detect,
          .read = one_machine<mlxlink::read>,
          .outlasts_other_lines = true};
}

}  // namespace muster::health
