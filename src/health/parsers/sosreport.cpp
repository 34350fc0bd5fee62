#include "health/parsers/sosreport.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "health/parsers/report_merge.hpp"
#include "model/tool_metrics.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {

enum class SosFile : uint8_t { unused, host_name, log, report };

/// As the plugins of sosreport/sos name them; the first pattern that fits counts. Every log here ends at the
/// moment of the report, which /var/log/dmesg and the journal of the previous boot do not. A file that was
/// too large is kept as its tail, under sos_strings.
SosFile use_of(std::string_view relative) {
  using enum SosFile;
  constexpr auto patterns = std::to_array<std::pair<const char*, SosFile>>({
      {"hostname", host_name},
      {"proc/sys/kernel/hostname", host_name},
      {"sos_commands/*/hostname", host_name},
      {"sos_commands/kernel/dmesg*", log},
      {"sos_*/logs/journalctl*_-1*", unused},
      {"sos_*/logs/journalctl*verbose*", unused},
      {"sos_*/logs/journalctl_--no-pager*", log},
      {"sos_strings/logs/var.log.messages.tailed", log},
      {"sos_strings/logs/var.log.syslog.tailed", log},
      {"sos_strings/logs/var.log.kern.log.tailed", log},
      {"var/log/messages", log},
      {"var/log/syslog", log},
      {"var/log/kern.log", log},
      {"sos_commands/*/nvidia-smi_-q_-d*", unused},
      {"sos_commands/*/nvidia-smi_vgpu*", unused},
      {"sos_commands/*/nvidia-smi*", report},
      {"sos_commands/*/nvidia-bug-report.log*", report},
      {"sos_commands/*/dcgmi*", report},
      {"sos_commands/*/rocm-smi*", report},
      {"sos_commands/*/amd-smi*", report},
      {"sos_commands/*/ibstat*", report},
      {"sos_commands/*/ibv_devinfo*", report},
      {"sos_commands/*/m??link_-d*", report},
  });
  const std::string path(relative);
  const auto* const found = std::ranges::find_if(
      patterns, [&](const auto& row) { return fnmatch(row.first, path.c_str(), FNM_PATHNAME) == 0; });
  return found == patterns.end() ? unused : found->second;
}

/// A central syslog has other hosts' lines too.
Node* node_of_host(std::vector<Node>& nodes, std::string_view host) {
  if (nodes.size() == 1) return nodes.data();
  const auto found = std::ranges::find_if(
      nodes, [&](const Node& node) { return before(node.name, ".") == before(host, "."); });
  return found == nodes.end() ? nullptr : &*found;
}

/// sos runs mlxlink on every adapter, as "mlxlink_-d_0000_08_00.0", cabled or not. ibstat tells which should
/// be.
void keep_linked_port(std::string_view path, Observations& observed) {
  std::string device(after(base_name(path), "link_-d_"));
  if (device.empty()) return;
  std::ranges::replace(device, '_', ':');
  std::erase_if(observed.parts, [](const Part& port) { return port.text(metric::link_state) != "active"; });
  observed.gaps.clear();
  if (const std::string address = find_pci_address(device); !address.empty()) {
    for (Part& port : observed.parts) port.key = address;
  }
}

/// The logs overlap, and places in one mean nothing in another. So the fullest log of this boot is taken, and
/// what only others show counts as later than all of it, where no recovery can seem to follow.
std::vector<Event> joined_events(std::vector<std::vector<Event>> logs) {
  std::ranges::stable_sort(logs, std::greater(), [](const std::vector<Event>& log) {
    return std::pair(std::ranges::count(log, 0, &Event::boots_ago), log.size());
  });
  std::vector<Event> joined;
  for (std::vector<Event>& log : logs) {
    const auto known = static_cast<ptrdiff_t>(joined.size());
    const double end = joined.empty() ? 0 : std::ranges::max(joined, {}, &Event::last).last;
    for (Event& event : log) {
      const auto is_it = [&](const Event& other) { return other.is_like(event); };
      if (std::any_of(joined.begin(), joined.begin() + known, is_it)) continue;
      event.first += end;
      event.last += end;
      joined.push_back(std::move(event));
    }
  }
  return joined;
}

bool is_kernel_log_gap(const Gap& gap) { return gap.check == check_id::kernel_log; }

class SosMachine {
 public:
  void add(FileRead& file, SosFile use, std::string_view host) {
    if (file.outcome == FileRead::Outcome::damaged) {
      // sos also runs the tools of hardware that the machine lacks.
      const bool may_be_absent = contains(file.error, "an error in place of a report") &&
                                 use == SosFile::report && !contains(base_name(file.path), "nvidia");
      if (!may_be_absent) errors_.push_back(file.error);
    }
    Node* const node = node_of_host(file.evidence.nodes, host);
    if (node == nullptr) return;
    Observations& observed = node->observed;
    if (std::as_const(observed).host().number(metric::log_lines)) {
      has_kernel_log_ = has_kernel_log_ || std::ranges::none_of(observed.gaps, is_kernel_log_gap);
      if (is_host_name(node->name)) logged_name_ = node->name;
    }
    std::erase_if(observed.gaps, is_kernel_log_gap);
    keep_linked_port(file.path, observed);
    logs_.push_back(std::exchange(observed.events, {}));
    reports_.push_back(std::move(observed));
  }

  const std::string& logged_name() const { return logged_name_; }

  Observations finish() {
    // The report that knows most of the GPUs gives them their names.
    std::ranges::stable_sort(reports_, std::greater(), [](const Observations& report) {
      const auto gpus = report.all(PartKind::gpu);
      return gpus.empty() ? std::pair(false, size_t{0})
                          : std::pair(!pci_address(gpus[0]->key).empty(), gpus[0]->readings.size());
    });
    Observations machine;
    for (Observations& report : reports_) merge_report(machine, std::move(report));
    machine.events = joined_events(std::move(logs_));
    if (machine.empty())
      errors_.emplace_back("this sosreport holds no kernel log and no report that muster reads");
    for (const std::string& error : errors_) machine.add_gap("host.file", GapReason::failed, error);
    if (!has_kernel_log_)
      machine.add_gap(check_id::kernel_log, GapReason::failed,
                      "this sosreport holds no line from the kernel");
    return machine;
  }

 private:
  std::vector<Observations> reports_;
  std::vector<std::vector<Event>> logs_;
  Strings errors_;
  std::string logged_name_;
  bool has_kernel_log_ = false;
};

}  // namespace

std::string_view sosreport_proved_by(std::string_view path) {
  const size_t at = path.find("/sos_commands/");
  return at == std::string_view::npos ? "" : path.substr(0, at + 1);
}

bool is_sosreport_clutter(std::string_view path) {
  if (const std::string_view folder = sosreport_proved_by(path); !folder.empty())
    return use_of(path.substr(folder.size())) == SosFile::unused;
  const size_t named = path.rfind("sosreport-");
  const std::string_view relative = named == std::string_view::npos ? "" : after(path.substr(named), "/");
  constexpr std::array folders{"boot/", "dev/", "etc/", "lib/", "proc/",
                               "run/",  "sos_", "sys/", "usr/", "var/"};
  return std::ranges::any_of(folders, [&](const char* folder) { return relative.starts_with(folder); }) &&
         use_of(relative) == SosFile::unused;
}

Evidence read_sosreport(std::string_view folder, std::vector<FileRead> files) {
  const auto use = [&](const FileRead& file) {
    return use_of(std::string_view(file.path).substr(folder.size()));
  };
  std::ranges::sort(files, natural_less, &FileRead::path);
  std::string name;
  for (const FileRead& file : files) {
    if (name.empty() && use(file) == SosFile::host_name && is_host_name(file.first_line))
      name = file.first_line;
  }
  SosMachine machine;
  for (FileRead& file : files) {
    if (use(file) >= SosFile::log) machine.add(file, use(file), name);
  }
  if (name.empty()) name = machine.logged_name();
  if (name.empty()) name = base_name(folder.substr(0, folder.size() - 1));
  Evidence evidence;
  evidence.nodes.push_back({.name = name, .observed = machine.finish()});
  return evidence;
}

}  // namespace muster::health
