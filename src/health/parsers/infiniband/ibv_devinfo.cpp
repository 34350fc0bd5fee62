// ibv_devinfo (rdma-core, libibverbs/examples/devinfo.c). Only -v gives a port's rate and physical state.

#include <algorithm>
#include <map>

#include "health/parsers/report_kind.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace ibv_devinfo {

using Values = std::map<std::string, std::string>;

struct Adapter {
  Values values;
  std::vector<Values> ports;
};

bool starts(std::string_view line) { return starts_with_any(line, {"hca_id:"}); }

/// It stops at the first adapter that does not answer.
bool is_complaint(std::string_view line) {
  return starts_with_any(line, {"Failed to open device", "Failed to query device", "Failed to query port"});
}

bool continues(std::string_view line) {
  if (is_complaint(line)) return true;
  const std::string_view key = before(line, ":");
  return key.size() < line.size() && is_made_of(key, "_") && line.size() < 80;
}

/// "linkup" for "LINK_UP (5)", and "active" for "PORT_ACTIVE (4)", as sysfs and ibstat have them.
std::string state_in(std::string_view value) {
  std::string state = lower(trim(before(value, "(")));
  if (state.starts_with("port_")) state.erase(0, 5);
  std::erase(state, '_');
  return state;
}

/// "0xa088c20300123456" for "a088:c203:0012:3456", as ibstat has it.
std::string guid_in_groups(std::string groups) {
  std::erase(groups, ':');
  return canonical_guid("0x" + groups);
}

void add_port(Values adapter, Values port, bool several, Observations& observed) {
  const std::string& name = adapter["hca_id"];
  const std::string layer = lower(port["link_layer"]);
  if (port["state"].empty() ||
      !contains(Strings{"infiniband", "ib", "ethernet", "unknown", "unspecified"}, layer))
    throw InputError(fmt("it is truncated: port {} of {} lacks its state or link layer", port["port"], name));
  const std::string key = several ? fmt("{}:{}", name, port["port"]) : name;
  if (observed.find(PartKind::rdma_port, key) != nullptr)
    throw InputError(fmt("it describes {} twice; give each machine a file of its own", key));
  Part& part = observed.part(PartKind::rdma_port, key);
  if (const std::string guid = guid_in_groups(adapter["node_guid"]); !guid.empty())
    part.identity = guid + key.substr(name.size());

  const std::string state = state_in(port["state"]);
  std::string physical = state_in(port["phys_state"]);
  if (physical.empty()) physical = state == "down" ? "no link" : "linkup";
  part.add_text(metric::port_state, state);
  part.add_text(metric::port_physical_state, physical);
  part.add_text(metric::port_layer, layer == "ib" ? "infiniband" : layer);
  const bool is_mellanox = parse_integer(after(adapter["vendor_id"], "0x"), 16) == 0x02c9;
  part.add_text(metric::port_model, (is_mellanox ? "MT" : "") + adapter["vendor_part_id"]);
  part.add_text(metric::port_firmware, adapter["fw_ver"]);
  const std::string board = guid_in_groups(adapter["sys_image_guid"]);
  part.add_text(metric::port_adapter, board.empty() ? name : board);
  const auto lanes = leading_number(port["active_width"]);
  const auto lane_rate = leading_number(port["active_speed"]);
  if (lanes && lane_rate) {
    part.add(metric::port_rate, *lanes * *lane_rate);
  } else if (state == "active") {
    observed.add_gap(check_id::ib_ports, GapReason::unavailable,
                     "its rate is not shown; save `ibv_devinfo -v` or `ibstat`", key);
  }
}

Observations read(std::string_view text) {
  std::vector<Adapter> adapters;
  size_t ports = 0;
  std::string_view complaint;
  for (const std::string_view line : filled_lines(text)) {
    if (is_complaint(line)) complaint = line;
    const std::string key = lower(trim(before(line, ":")));
    if (key == "hca_id") adapters.emplace_back();
    if (adapters.empty() || !is_made_of(key, "_") || !contains(line, ":")) continue;
    Adapter& adapter = adapters.back();
    if (key == "port") {
      adapter.ports.emplace_back();
      ++ports;
    }
    if (std::max(ports, adapters.size()) > most_ports_in_a_report)
      throw InputError("it describes more than 1024 ports");
    Values& values = adapter.ports.empty() ? adapter.values : adapter.ports.back();
    if (values.size() < 200) values.emplace(key, printable(after(line, ":"), 100));
  }
  Observations observed;
  for (Adapter& adapter : adapters) {
    const double declared = leading_number(adapter.values["phys_port_cnt"]).value_or(1);
    if (static_cast<double>(adapter.ports.size()) < declared)
      throw InputError(fmt("it is truncated: {} lacks a port", adapter.values["hca_id"]));
    for (const Values& port : adapter.ports)
      add_port(adapter.values, port, adapter.ports.size() > 1, observed);
  }
  observed.host().add(metric::rdma_ports, ports);
  if (!complaint.empty()) {
    observed.add_gap(check_id::ib_ports, GapReason::failed,
                     "ibv_devinfo could not describe every adapter: " + printable(complaint, 100));
  }
  return observed;
}

}  // namespace ibv_devinfo
}  // namespace

ReportKind ibv_devinfo_kind() {
  return {.name = "ibv_devinfo's report",
          .starts = ibv_devinfo::starts,
          .continues = ibv_devinfo::continues,
          .read = one_machine<ibv_devinfo::read>};
}

}  // namespace muster::health
