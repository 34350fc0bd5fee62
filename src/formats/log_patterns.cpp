#include "formats/log_patterns.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/pci_address.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

using View = std::string_view;

int code_in(View text) {
  unsigned short code = 0;
  std::from_chars(text.begin(), text.end(), code);
  return code;
}

View last_word(View text) { return text.substr(text.rfind(' ') + 1); }

View severity(View message) {
  for (const View mild : {"Non-fatal", "Nonfatal", "non-fatal"}) {
    if (contains(message, mild)) return "nonfatal";
  }
  return contains(message, "Fatal") || contains(message, " fatal") ? "fatal" : "";
}

bool plain(View /*message*/, Sighting& /*sighting*/) { return true; }

bool on_device(View message, Sighting& sighting) {
  sighting.subject = find_pci_address(message);
  return true;
}

bool on_amdgpu(View message, Sighting& sighting) {
  return contains(message, "amdgpu") && on_device(message, sighting);
}
bool on_mlx5(View message, Sighting& sighting) {
  return contains(message, "mlx5") && on_device(message, sighting);
}

/// "NVRM: Xid (PCI:0000:3b:00): 79, pid=..., name=..., text". A code of zero marks a line that was cut.
bool xid(View message, Sighting& sighting) {
  const View rest = after(message, "Xid (");
  sighting.subject = pci_address(rest.starts_with("PCI:") ? rest.substr(4) : rest);
  const View text = after(rest, "): ");
  sighting.code = contains(text, ",") ? code_in(text) : 0;
  if (sighting.code == 154) sighting.detail = before(after(text, ") to "), " ");
  if (sighting.code >= 144 && sighting.code <= 150) sighting.detail = severity(text);
  return true;
}

/// Only the first line of a report says how bad it is; the rest hold registers.
bool sxid(View message, Sighting& sighting) {
  sighting.code = code_in(after(message, "): "));
  sighting.detail = severity(message);
  return !sighting.detail.empty() && on_device(message, sighting);
}

bool fabric_manager_error(View message, Sighting& sighting) {
  sighting.code = code_in(after(message, "fatal error "));
  sighting.detail = severity(message);
  return sighting.code != 0 && on_device(message, sighting);
}

bool off_the_bus(View message, Sighting& sighting) {
  return contains(message, "NVRM") && on_device(message, sighting);
}

bool amd_reset_done(View message, Sighting& sighting) {
  return contains(message, "succeeded") && on_device(message, sighting);
}

bool amd_reset_failed(View message, Sighting& sighting) {
  return leading_number(after(message, "ret =")).value_or(0) != 0 && on_device(message, sighting);
}

/// "0 uncorrectable hardware errors detected" is routine.
bool amd_uncorrectable(View message, Sighting& sighting) {
  View count = trim(before(message, "uncorrectable hardware"));
  if (count.ends_with("new")) count = trim(count.substr(0, count.size() - 3));
  return last_word(count) != "0" && last_word(count) != "no" && on_device(message, sighting);
}

bool edac_uncorrected(View message, Sighting& /*sighting*/) { return contains(message, " UE "); }

bool aer_fatal(View message, Sighting& sighting) {
  return contains(message, "(Fatal)") && on_device(message, sighting);
}
bool aer_nonfatal(View message, Sighting& sighting) {
  return contains(message, "(Non-Fatal)") && on_device(message, sighting);
}

/// "EXT4-fs (nvme0n1p1): ..." or "nvme nvme0: ...". The loop devices of images are no disks.
bool on_disk(View message, Sighting& sighting) {
  const View head = before(message, ":");
  sighting.subject = contains(head, "(") ? before(after(head, "("), ")") : last_word(head);
  return !sighting.subject.starts_with("loop");
}

bool nfs_silent(View message, Sighting& sighting) {
  sighting.subject = before(after(message, "nfs: server "), " ");
  // A soft mount that timed out never logs a recovery.
  if (contains(message, "timed out")) sighting.detail = "timed out";
  return contains(message, "not responding");
}

bool nfs_back(View message, Sighting& sighting) {
  sighting.subject = before(after(message, "nfs: server "), " ");
  return message.ends_with(" OK");
}

/// "ib6: Lost carrier", "mlx5_core 0000:1b:00.0 eth2: Link down" or "igb ... eno1 NIC Link is Down".
bool on_interface(View message, Sighting& sighting) {
  View name = message;
  for (const View marker : {": Lost", ": lost", ": Link", ": NIC Link", " NIC Link"})
    name = before(name, marker);
  if (name.size() == message.size()) return false;
  name = last_word(name);
  sighting.subject = name;
  // The interfaces of containers go down whenever one ends.
  constexpr std::array<View, 12> passing{"veth", "cali", "docker", "br-",   "azv", "lxc",
                                         "cni",  "tap",  "vnet",   "virbr", "tun", "wl"};
  return !name.empty() && is_letter(name[0]) &&
         std::ranges::none_of(passing, [&](View p) { return name.starts_with(p); });
}

// The first that matches a line wins.
constexpr std::array patterns = std::to_array<LogPattern>({
    {"NVRM: Xid", event::xid, xid, ""},
    {"SXid (PCI", event::sxid, sxid, ""},
    {"detected NVSwitch", event::sxid, fabric_manager_error, "nv-fabricmanager"},
    {"NVRM: loading NVIDIA", event::nvidia_loaded, plain, ""},
    {"fallen off the bus", event::off_the_bus, off_the_bus, ""},
    {"RmInitAdapter failed", event::init_failed, on_device, ""},
    {"Rx Detect Link mask", event::link_training, on_device, ""},
    {"detected invalid context", event::peermem, plain, ""},
    {"page fault (src_id", event::amd_page_fault, on_device, ""},
    {"timeout, signaled seq", event::amd_hang, on_device, ""},
    {"failed to respond to msg", event::amd_hang, on_amdgpu, ""},
    {"failed to response msg", event::amd_hang, on_amdgpu, ""},
    {"unrecoverable state", event::amd_hang, on_amdgpu, ""},
    {"GPU reset begin", event::amd_reset, on_device, ""},
    {"GPU reset end with ret", event::amd_reset_failed, amd_reset_failed, ""},
    {"GPU reset", event::amd_reset_done, amd_reset_done, ""},
    {"device lost from bus", event::amd_lost, on_device, ""},
    {"response:0xFFFFFFFF", event::amd_lost, on_amdgpu, ""},
    {"uncorrectable hardware error", event::amd_uncorrectable, amd_uncorrectable, ""},
    {"ERREVENT_ATHUB_INTERRUPT", event::amd_uncorrectable, on_device, ""},
    {"over temperature range", event::amd_overheated, on_device, ""},
    {"module event[error]", event::cable_error, on_device, ""},
    {"health compromised", event::adapter_fault, on_mlx5, ""},
    {"firmware internal error", event::adapter_fault, on_mlx5, ""},
    {"Fatal error ", event::adapter_fault, on_mlx5, ""},
    {"health recovery succeeded", event::adapter_recovered, on_mlx5, ""},
    {"High temperature on sensors", event::adapter_overheated, on_mlx5, ""},
    {"Machine check events logged", event::mce_corrected, plain, ""},
    {"Machine Check Exception", event::mce_uncorrected, plain, ""},
    {"Uncorrected hardware memory error", event::mce_uncorrected, plain, ""},
    {"event severity: fatal", event::mce_uncorrected, plain, ""},
    {"EDAC MC", event::mce_uncorrected, edac_uncorrected, ""},
    {"severity=Uncorrect", event::aer_fatal, aer_fatal, ""},
    {"severity=Uncorrect", event::aer_nonfatal, aer_nonfatal, ""},
    {"soft lockup - CPU", event::lockup, plain, ""},
    {"hard LOCKUP on cpu", event::lockup, plain, ""},
    {"cgroup out of memory", event::job_out_of_memory, plain, ""},
    {"Out of memory: Kill", event::out_of_memory, plain, ""},
    {"Remounting filesystem read-only", event::disk_failed, on_disk, ""},
    {"Shutting down filesystem", event::disk_failed, on_disk, ""},
    {"Disabling device after reset failure", event::disk_failed, on_disk, ""},
    {"nfs: server ", event::nfs_silent, nfs_silent, ""},
    {"nfs: server ", event::nfs_back, nfs_back, ""},
    {"client was evicted", event::lustre_evicted, plain, ""},
    {"ost carrier", event::carrier_lost, on_interface, "systemd-networkd"},
    {": Link down", event::link_down, on_interface, ""},
    {"Link is Down", event::link_down, on_interface, ""},
    {boot_keyword, "", plain, ""},
    {journal_boot_keyword, "", plain, ""},
    {old_journal_boot_keyword, "", plain, ""},
    {gpu_intro_keyword, "", on_device, ""},
});

static_assert(std::ranges::all_of(patterns,
                                  [](const LogPattern& p) { return p.keyword.size() >= shortest_keyword; }));

}  // namespace

std::span<const LogPattern> log_patterns() { return patterns; }

}  // namespace muster
