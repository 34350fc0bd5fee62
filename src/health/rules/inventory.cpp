#include "health/rules/inventory.hpp"

#include <algorithm>

#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/peers.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// Replaces a reading. Times are left out, so that an inventory that has not changed encodes the same.
void set_reading(Part& part, const Metric& metric, Value value, Symbol method = {}, Symbol peer = {}) {
  const auto known = std::ranges::find_if(part.readings, [&](const Reading& reading) {
    return reading.is(metric) && reading.method == method && reading.peer == peer;
  });
  if (known == part.readings.end()) {
    part.readings.push_back({&metric, std::move(value), method, peer});
  } else {
    known->value = std::move(value);
  }
}

void copy_readings(const Part& from, std::initializer_list<const Metric*> metrics, Part& to) {
  for (const Metric* metric : metrics) {
    if (const Reading* reading = from.find(*metric)) set_reading(to, *metric, reading->value);
  }
}

void keep_greater(std::optional<double> value, const Metric& metric, Part& record) {
  if (value > record.number(metric)) set_reading(record, metric, *value);
}

/// Keeps the first sound figure, so that a slow decline cannot become the normal one.
void note_first_speed(const Part& part, const Metric& metric, Part& record) {
  const auto speed = speed_of(part, metric);
  if (!speed || std::ranges::count(record.find_all(metric), speed->method, &Reading::method) > 0) return;
  set_reading(record, metric, speed->value, speed->method);
  // A path is noted by itself only if it is slower than the fastest. On most machines none is.
  constexpr double alike = 0.9;
  for (const auto& [partner, rate] : speeds_by_partner(part, metric)) {
    if (rate < alike * speed->value) set_reading(record, metric, rate, speed->method, partner);
  }
}

/// The record of a part, made from its earlier one if it has one.
Part record_of(const Part& part, const Observations& inventory) {
  const Part* earlier = find_in_inventory(inventory, part);
  Part record = earlier != nullptr ? *earlier : Part{.kind = part.kind};
  record.key = part.key;
  if (!part.label.empty()) record.label = part.label;
  if (!part.identity.empty()) record.identity = part.identity;
  return record;
}

void replace_parts(PartKind kind, std::vector<Part> records, Observations& inventory) {
  std::erase_if(inventory.parts, [&](const Part& part) { return part.kind == kind; });
  std::ranges::move(records, std::back_inserter(inventory.parts));
}

void note_gpus(const Observations& observed, bool is_sound, Observations& inventory) {
  const auto gpus = observed.all(PartKind::gpu);
  if (!gpus_were_counted(observed) || gpus.size() < inventory.all(PartKind::gpu).size()) return;
  std::vector<Part> records;
  for (const Part* gpu : gpus) {
    Part record = record_of(*gpu, inventory);
    const std::string_view model = gpu->text(metric::gpu_model);
    if (!model.empty() && model != record.text(metric::gpu_model)) record.readings.clear();
    copy_readings(*gpu, {&metric::gpu_model, &metric::xgmi_hive}, record);
    keep_greater(gpu->number(metric::nvlinks_up), metric::nvlinks_up, record);
    if (is_sound) note_first_speed(*gpu, metric::peer_bandwidth, record);
    records.push_back(std::move(record));
  }
  std::ranges::sort(records, {}, &Part::key);
  replace_parts(PartKind::gpu, std::move(records), inventory);
}

/// Ports that are down are noted too, with a rate of zero, so that a recorded change can accept them.
void note_ports(const Observations& observed, bool is_sound, Observations& inventory) {
  std::vector<Part> records;
  for (const Ports& group : fabric_groups(observed)) {
    for (const Part* port : group) {
      Part& record = records.emplace_back(record_of(*port, inventory));
      copy_readings(*port, {&metric::pci_address, &metric::port_layer}, record);
      keep_greater(active_rate(port), metric::port_rate, record);
      if (is_sound) note_first_speed(*port, metric::loopback_rate, record);
      if (is_sound) note_first_speed(*port, metric::gpudirect_rate, record);
    }
  }
  // With adapters gone, a node's other ports can look like its fabric.
  const auto earlier = inventory.all(PartKind::rdma_port);
  const auto was_active = [](const Part* record) { return record->flag(metric::port_rate); };
  const auto has_been_active = [&](const Part& record) { return was_active(&record); };
  if (std::ranges::count_if(records, has_been_active) >= std::ranges::count_if(earlier, was_active) &&
      !records.empty()) {
    replace_parts(PartKind::rdma_port, std::move(records), inventory);
  }
}

/// A fan or supply that has gone looks like an empty bay, unless it is known to have worked.
void note_chassis(const Part& host, Part& record) {
  for (const Reading* speed : host.find_all(metric::fan_speed)) {
    if (speed->number() > 0) set_reading(record, metric::fan_state, std::string("ok"), {}, speed->peer);
  }
  for (const Reading* state : host.find_all(metric::supply_state)) {
    if (state->text() == "presence detected")
      set_reading(record, metric::supply_state, std::string("ok"), {}, state->peer);
  }
}

Observations inventory_with(const Observations& observed, bool is_sound, Observations inventory) {
  copy_readings(observed.host(), {&metric::boot_id, &metric::installation, &metric::vm_size},
                inventory.host());
  if (is_sound) note_first_speed(observed.host(), metric::bus_bandwidth, inventory.host());
  note_chassis(observed.host(), inventory.host());
  note_gpus(observed, is_sound, inventory);
  note_ports(observed, is_sound, inventory);
  return inventory;
}

}  // namespace

std::string_view machine_id(const Observations& observed) {
  for (const Metric* id : {&metric::dmi_uuid, &metric::azure_vm_id, &metric::instance_id}) {
    if (const std::string_view text = observed.host().text(*id); !text.empty()) return text;
  }
  return "";
}

bool is_same_machine(const Observations& inventory, const Observations& observed) {
  const Part& host = observed.host();
  const auto agree_on = [&](const Metric& metric) {
    return !host.text(metric).empty() && host.text(metric) == inventory.host().text(metric);
  };
  // A VM keeps its id when it is resized.
  if (host.find(metric::vm_size) != nullptr && !agree_on(metric::vm_size)) return false;
  // The history files an inventory under the machine's id, where there is one.
  if (!machine_id(observed).empty() || agree_on(metric::boot_id)) return true;
  // VMs may be clones of one installation, and the next on the same host may be given some of the same GPUs.
  if (host.flag(metric::virtual_machine)) return false;
  const auto is_still_here = [&](const Part& record) {
    return !record.identity.empty() && observed.find_same(record) != nullptr;
  };
  return agree_on(metric::installation) || std::ranges::any_of(inventory.parts, is_still_here);
}

bool gpus_were_counted(const Observations& observed) { return observed.host().flag(metric::pci_devices); }

Observations updated_inventory(const Node& node) {
  const auto is_doubt_about_speed = [](const Finding& finding) {
    return finding.status == Status::fail || finding.cause.view() == waived_cause ||
           (finding.status > Status::pass && finding.cause.view() == slow_cause);
  };
  return inventory_with(node.observed, std::ranges::none_of(node.findings, is_doubt_about_speed),
                        node.inventory);
}

Observations inventory_after_change(const Observations& observed) {
  Observations inventory = inventory_with(observed, false, {});
  for (Part& record : inventory.parts) set_reading(record, metric::change_recorded, 1.0);
  return inventory;
}

std::string describe_inventory(const Observations& inventory) {
  const auto gpus = inventory.all(PartKind::gpu);
  double links = 0;
  for (const Part* gpu : gpus) links += gpu->number(metric::nvlinks_up).value_or(0);
  double ports = 0;
  double rate = 0;
  for (const Part* port : inventory.all(PartKind::rdma_port)) {
    if (port->flag(metric::port_rate)) ++ports;
    rate += port->number(metric::port_rate).value_or(0);
  }
  return fmt("{}, {} and {}{}", count_of(gpus.size(), "GPU"), count_of(links, "NVLink"),
             count_of(ports, "active fabric port"), ports > 0 ? fmt(" ({} Gb/s in all)", rate) : "");
}

const Part* find_in_inventory(const Observations& inventory, const Part& part) {
  if (part.kind == PartKind::host) return inventory.find(PartKind::host, "");
  const Part* same = part.identity.empty() ? nullptr : inventory.find_same(part);
  if (same != nullptr) return same;
  // A GPU's key is its PCI address. A port's is a name, which moves when another adapter goes.
  const std::string_view address = part.text(metric::pci_address);
  if (part.kind == PartKind::gpu || address.empty()) return inventory.find(part.kind, part.key);
  const auto in_the_slot = std::ranges::find_if(inventory.parts, [&](const Part& record) {
    return record.kind == part.kind && record.text(metric::pci_address) == address;
  });
  return in_the_slot == inventory.parts.end() ? nullptr : &*in_the_slot;
}

std::optional<double> speed_in_inventory(const Observations& inventory, const Part& part,
                                         const Metric& metric, Symbol method, Symbol partner) {
  const Part* record = find_in_inventory(inventory, part);
  if (record == nullptr) return std::nullopt;
  std::optional<double> fastest;
  for (const Reading* speed : record->find_all(metric)) {
    if (speed->method != method) continue;
    if (speed->peer == partner) return speed->number();
    if (speed->peer.empty()) fastest = speed->number();
  }
  return fastest;
}

bool is_change_recorded(const Observations& inventory, const Part& part) {
  const Part* record = find_in_inventory(inventory, part);
  return record != nullptr && record->flag(metric::change_recorded);
}

}  // namespace muster::health
