// InfiniBand and RoCE ports, and Ethernet interfaces.

#include "model/metrics.hpp"
#include "model/topology.hpp"
#include "probe/host/pci.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// "4: ACTIVE" as "active".
std::string state_name(const Path& file) { return lower(trim(after(file.text(), ":"))); }

void read_port(const Path& port, Part& part) {
  part.add_text(metric::port_state, state_name(port / "state"));
  part.add_text(metric::port_physical_state, state_name(port / "phys_state"));
  part.add(metric::port_rate, (port / "rate").number());
  part.add_text(metric::port_layer, lower((port / "link_layer").text()));
  if (part.text(metric::port_layer) == "infiniband") part.add_text(metric::port_guid, port_guid(port));
  for (const Metric* counter :
       {&metric::link_downed, &metric::link_recoveries, &metric::symbol_errors, &metric::receive_errors,
        &metric::transmit_discards, &metric::transmit_waits}) {
    part.add(*counter, (port / "counters" / after(counter->name, "ib.")).number());
  }
  for (const Metric* counter : {&metric::efa_drops, &metric::efa_read_errors, &metric::efa_write_errors,
                                &metric::efa_unresponsive, &metric::efa_impaired}) {
    part.add(*counter, (port / "hw_counters" / after(counter->name, "ib.efa.")).number());
  }
  // These count words of four bytes.
  part.add(metric::port_transmitted, scaled((port / "counters/port_xmit_data").number(), 4));
  part.add(metric::port_received, scaled((port / "counters/port_rcv_data").number(), 4));
}

/// Adapters on the bus that have no RDMA device: their driver failed, or a container is not shown them.
void add_unlisted_adapters(const Machine& machine, const Strings& listed, Part& host) {
  constexpr int64_t ethernet_class = 0x0200;
  constexpr int64_t infiniband_class = 0x0207;
  for (const PciDevice& device : list_pci_devices(machine.root)) {
    const bool infiniband = device.kind == infiniband_class;
    const bool ethernet = device.kind == ethernet_class && device.vendor == mellanox_vendor;
    if ((!infiniband && !ethernet) || contains(listed, device.address) || device.driver == "vfio-pci")
      continue;
    host.add_text(infiniband ? metric::unlisted_infiniband : metric::unlisted_ethernet,
                  device.driver.empty() ? "none" : device.driver, device.address);
  }
}

}  // namespace

std::string port_guid(const Path& port) {
  // The first GID is the subnet's prefix and then the port's GUID, which in a VM is not the adapter's.
  constexpr size_t prefix = std::string_view("fe80:0000:0000:0000:").size();
  const std::string gid = (port / "gids/0").text();
  return gid.size() == (2 * prefix) - 1 ? canonical_guid(gid.substr(prefix)) : "";
}

bool is_fabric_port(const Path& adapter, const Path& port) {
  return lower((port / "link_layer").text()) == "infiniband" &&
         !manages_nvswitches(adapter, read_pci_device(adapter / "device"));
}

void probe_rdma(const Machine& machine, Reporter& out) {
  const bool virtual_machine = is_virtual_machine(machine.root);
  double count = 0;
  Strings listed;
  for (const Path& adapter : machine.at("/sys/class/infiniband").children()) {
    out.doing(check_id::ib_ports, "reading " + adapter.name());
    const PciDevice device = read_pci_device(adapter / "device");
    listed.push_back(device.address);
    if (manages_nvswitches(adapter, device)) continue;
    const std::vector<Path> ports = (adapter / "ports").children();
    for (const Path& port : ports) {
      const std::string suffix = ports.size() > 1 ? ":" + port.name() : "";
      Part& part = out.seen.part(PartKind::rdma_port, adapter.name() + suffix);
      std::string guid = (adapter / "node_guid").text();
      std::erase(guid, ':');
      if (parse_integer(guid, 16) != 0 && !guid.empty()) part.identity = fmt("0x{}{}", guid, suffix);
      part.add_text(metric::port_model, (adapter / "hca_type").text());
      part.add_text(metric::port_firmware, (adapter / "fw_ver").text());
      part.add_text(metric::port_adapter,
                    device.address.empty() ? adapter.name() : before(device.address, "."));
      if ((device.path / "physfn").exists()) {
        part.add(metric::port_virtual_function, 1);
      } else if (&port == ports.data()) {
        add_pci_readings(device, virtual_machine, part);
      }
      read_port(port, part);
      ++count;
    }
  }
  out.seen.host().add(metric::rdma_ports, count);
  add_unlisted_adapters(machine, listed, out.seen.host());
}

void probe_interfaces(const Machine& machine, Reporter& out) {
  Strings names;
  for (const Path& interface : machine.at("/sys/class/net").children()) {
    names.push_back(interface.name());
    // Bridges and the veths of containers come and go; only hardware and its bonds count.
    const bool hardware = (interface / "device").exists() || (interface / "bonding").exists();
    if (!hardware || (interface / "device/physfn").exists()) continue;
    Part& part = out.seen.part(PartKind::interface, interface.name());
    part.identity = (interface / "address").text();
    if (const auto flags = parse_integer((interface / "flags").text(), 16))
      part.add(metric::net_enabled, *flags & 1);
    part.add_text(metric::net_state, (interface / "operstate").text());
    const auto megabits = (interface / "speed").number();
    if (megabits > 0) part.add(metric::net_speed, scaled(megabits, 1e-3));
    part.add(metric::net_carrier_gained, (interface / "carrier_up_count").number());
    part.add(metric::net_carrier_lost, (interface / "carrier_down_count").number());
    part.add(metric::net_crc_errors, (interface / "statistics/rx_crc_errors").number());
  }
  out.seen.host().add_text(metric::interface_names, join(names, " "));
}

}  // namespace muster::probe
