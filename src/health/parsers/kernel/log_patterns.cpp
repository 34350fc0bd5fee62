#include "health/parsers/kernel/log_patterns.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stdexcept>

#include "health/parsers/kernel/log_data.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {

int code_in(std::string_view text) {
  unsigned short code = 0;
  std::from_chars(text.begin(), text.end(), code);
  return code;
}

std::string_view last_word(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

std::string_view severity_in(std::string_view message) {
  for (const std::string_view mild : {"Non-fatal", "Nonfatal", "non-fatal"}) {
    if (contains(message, mild)) return "nonfatal";
  }
  return contains(message, "Fatal") || contains(message, " fatal") ? "fatal" : "";
}

namespace line_readers {

bool nothing(std::string_view /*message*/, LineFacts& /*facts*/) { return true; }

bool device(std::string_view message, LineFacts& facts) {
  facts.subject = find_pci_address(message);
  return true;
}

/// "pcieport 0000:00:03.1: AER: Corrected error received: 0000:0a:00.0" is about the second address.
bool last_device(std::string_view message, LineFacts& facts) {
  facts.subject = pci_address(last_word(message));
  return !facts.subject.empty() || device(message, facts);
}

/// Intel's IOMMU and older kernels leave out the domain: "device [3b:00.0]" or "device=3b:00.0".
bool iommu_device(std::string_view message, LineFacts& facts) {
  facts.subject = find_pci_address(message);
  for (const std::string_view marker : {"device [", "device="}) {
    std::string_view address = after(message, marker);
    if (address.starts_with("0x")) address.remove_prefix(2);
    if (facts.subject.empty()) facts.subject = pci_address("0000:" + std::string(address.substr(0, 7)));
  }
  return true;
}

/// "NVRM: Xid (PCI:0000:3b:00): 79, pid=..., name=..., text".
bool xid(std::string_view message, LineFacts& facts) {
  const std::string_view rest = after(message, "Xid (");
  facts.subject = pci_address(rest.starts_with("PCI:") ? rest.substr(4) : rest);
  const std::string_view text = after(rest, "): ");
  facts.code = contains(text, ",") ? code_in(text) : 0;
  if (facts.code == 154) {
    facts.detail = before(after(text, ") to "), " ");
  } else if (facts.code >= 144 && facts.code <= 150) {
    facts.detail = severity_in(text);
  } else if (const int cause = code_in(after(text, "caused by previous Xid "))) {
    facts.detail = "after " + std::to_string(cause);
  }
  return true;
}

/// Only the first line of a report says how bad it is; the rest hold registers.
bool sxid(std::string_view message, LineFacts& facts) {
  facts.code = code_in(after(message, "): "));
  facts.detail = severity_in(message);
  return !facts.detail.empty() && device(message, facts);
}

bool fabric_manager_sxid(std::string_view message, LineFacts& facts) {
  facts.code = code_in(after(message, "fatal error "));
  facts.detail = severity_in(message);
  return facts.code != 0 && device(message, facts);
}

/// "stuck for 22s!" or "blocked for more than 120 seconds".
bool duration(std::string_view message, LineFacts& facts) {
  const auto seconds =
      leading_number(after(message, contains(message, "stuck for ") ? "stuck for " : "more than "));
  facts.seconds = static_cast<int>(std::clamp(seconds.value_or(0), 0.0, 1e6));
  return true;
}

/// "EXT4-fs (nvme0n1p1): ...", "nvme nvme0: ..." or "I/O error, dev nvme0n1, ...". The loop devices of images
/// are no disks.
bool disk(std::string_view message, LineFacts& facts) {
  const std::string_view head = before(message, ":");
  if (contains(message, "error, dev ")) {
    facts.subject = before(after(message, "error, dev "), ",");
  } else if (contains(head, "(")) {
    facts.subject = before(after(head, "("), ")");
  } else {
    facts.subject = last_word(head);
  }
  return !facts.subject.starts_with("loop");
}

bool nfs_server(std::string_view message, LineFacts& facts) {
  facts.subject = before(after(message, "nfs: server "), " ");
  return true;
}

/// "Lustre: scratch-MDT0000-mdc-ffff8800: Connection ..." is about scratch-MDT0000.
bool lustre_target(std::string_view message, LineFacts& facts) {
  facts.subject = before(before(last_word(before(message, ": Connection ")), "-mdc"), "-osc");
  return true;
}

/// "ib6: Lost carrier", "mlx5_core 0000:1b:00.0 eth2: Link down" or "igb ... eno1 NIC Link is Down".
bool interface(std::string_view message, LineFacts& facts) {
  std::string_view name = message;
  for (const std::string_view marker : {": Lost", ": lost", ": Link", ": NIC Link", " NIC Link"})
    name = before(name, marker);
  if (name.size() == message.size()) return false;
  name = last_word(name);
  facts.subject = name;
  // The interfaces of containers go down whenever one ends.
  constexpr std::array<std::string_view, 12> transient{"veth", "cali", "docker", "br-",   "azv", "lxc",
                                                       "cni",  "tap",  "vnet",   "virbr", "tun", "wl"};
  return !name.empty() && is_letter(name[0]) &&
         std::ranges::none_of(transient, [&](std::string_view start) { return name.starts_with(start); });
}

/// "mlx5_core 0000:1b:00.0 mlx5_3: Port: 1 Link DOWN". A later port is named as in "mlx4_0:2".
bool rdma_port(std::string_view message, LineFacts& facts) {
  facts.subject = last_word(before(message, ": Port: "));
  if (const int port = code_in(after(message, ": Port: ")); port > 1)
    facts.subject += ":" + std::to_string(port);
  return true;
}

}  // namespace line_readers

decltype(LogPattern::read) line_reader_named(const std::string& name) {
  using namespace line_readers;
  static const std::map<std::string, decltype(LogPattern::read)> readers{
      {"nothing", nothing},
      {"device", device},
      {"last-device", last_device},
      {"iommu-device", iommu_device},
      {"xid", xid},
      {"sxid", sxid},
      {"fabric-manager-sxid", fabric_manager_sxid},
      {"duration", duration},
      {"disk", disk},
      {"nfs-server", nfs_server},
      {"lustre-target", lustre_target},
      {"interface", interface},
      {"rdma-port", rdma_port}};
  return readers.at(name);
}

std::vector<LogPattern> load_log_patterns() {
  const auto file = nlohmann::json::parse(embedded_content(log_data_files(), "log_patterns.json"));
  std::vector<LogPattern> patterns;
  for (const auto& entry : file.at("patterns")) {
    patterns.push_back({.keyword = entry.at("keyword"),
                        .at_start = entry.value("at_start", false),
                        .with = entry.value("with", Strings()),
                        .without = entry.value("without", Strings()),
                        .ending = entry.value("ending", ""),
                        .program = entry.value("program", ""),
                        .role = parse_enum<PatternRole>(entry.value("role", "fault")).value(),
                        .event = entry.value("event", ""),
                        .detail = entry.value("detail", ""),
                        .part_of = entry.value("part_of", ""),
                        .refines = entry.value("refines", decltype(LogPattern::refines)()),
                        .read = line_reader_named(entry.value("read", "nothing"))});
  }
  return patterns;
}

/// Most logs do not keep a line's level, and NVIDIA's driver logs its errors as warnings, so words count too.
bool reports_an_error(const LogLine& line) {
  if (line.level && *line.level != warning_level) return *line.level <= error_level;
  constexpr std::array<std::string_view, 8> signs{"error",     "fail",   "fatal",   "timeout",
                                                  "timed out", "unable", "corrupt", "not responding"};
  // One pass over the line, four letters at a time, is several times faster than a search for each sign.
  constexpr auto shifted_in = [](uint32_t window, char c) {
    return window << 8 | static_cast<unsigned char>(c) | 0x20U;
  };
  constexpr auto slot_of = [](uint32_t window) { return window * 0x9E3779B1U >> 24; };
  static constexpr auto starts = [&] {
    std::array<uint32_t, 256> table{};
    for (const std::string_view sign : signs) {
      const uint32_t start = std::accumulate(sign.begin(), sign.begin() + 4, 0U, shifted_in);
      uint32_t& slot = table[slot_of(start)];
      if (slot != 0 && slot != start) throw std::logic_error("two signs share a slot");
      slot = start;
    }
    return table;
  }();
  const std::string_view text = line.message.substr(0, 256);
  uint32_t window = 0;
  for (size_t end = 0; end < text.size(); ++end) {
    window = shifted_in(window, text[end]);
    if (starts[slot_of(window)] != window) continue;
    const auto is_here = [&](std::string_view sign) {
      return equal_ignoring_case(text.substr(end - 3, sign.size()), sign);
    };
    if (std::ranges::any_of(signs, is_here)) return true;
  }
  return false;
}

/// A monitor or a sudo line that quotes a fault is not the fault.
bool is_from_right_program(const LogPattern& pattern, const LogLine& line) {
  if (pattern.program.empty()) return line.from_kernel();
  if (line.program.empty()) return pattern.role != PatternRole::unknown_error;
  return contains(line.program, pattern.program);
}

}  // namespace

bool LogPattern::matches(const LogLine& line, LineFacts& facts) const {
  const std::string_view message = line.message;
  const auto is_there = [&](const std::string& text) { return contains(message, text); };
  if (!is_from_right_program(*this, line)) return false;
  if ((at_start && !message.starts_with(keyword)) || !message.ends_with(ending)) return false;
  if (!std::ranges::all_of(with, is_there) || std::ranges::any_of(without, is_there)) return false;
  if (role == PatternRole::unknown_error) {
    // Without a head, a line such as "nvidia-container-cli: error" may be any program's.
    const bool is_drivers = line.recognised || reads_like_the_kernel(message);
    if (!is_drivers || !reports_an_error(line)) return false;
  }
  facts = {.detail = detail};
  return read(message, facts);
}

std::span<const LogPattern> log_patterns() {
  static const std::vector<LogPattern> patterns = load_log_patterns();
  return patterns;
}

}  // namespace muster::health
