// A kernel log or system log that someone saved.

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "formats/kernel_log.hpp"
#include "formats/log_line.hpp"
#include "formats/readers.hpp"
#include "model/metrics.hpp"

namespace muster {
namespace {

/// Enough to tell what a file is.
std::vector<LogLine> first_lines(std::string_view head) {
  std::vector<LogLine> lines;
  for (const std::string_view line : split(head.substr(0, 1 << 17), '\n')) {
    // /dev/kmsg follows a record with indented properties.
    if (!trim(line).empty() && !line.starts_with(" SUBSYSTEM=") && !line.starts_with(" DEVICE=")) {
      lines.push_back(parse_log_line(line));
    }
  }
  return lines;
}

/// What dmesg --notime leaves to go by.
bool reads_like_the_kernel(std::string_view message) {
  constexpr std::array starts{"Linux version ", "NVRM: ",    "amdgpu", "mlx5_core ",
                              "pci 0000:",      "pcieport ", "ACPI: ", "nvidia-nvswitch",
                              "EXT4-fs ",       "audit: ",   "[drm",   "mce: "};
  return std::ranges::any_of(starts, [&](const char* start) { return message.starts_with(start); });
}

bool is_fabric_manager_line(const LogLine& line) {
  return !line.stamp.empty() && contains(line.message, "] [tid ");
}

/// Read backwards, an old boot's faults would look current, and a current fault cleared.
void refuse_newest_first(const std::vector<LogLine>& lines) {
  int rising = 0;
  int falling = 0;
  std::optional<double> previous;
  for (const LogLine& line : lines) {
    const auto time = line.recognised ? line.time() : std::nullopt;
    if (time && previous && *time != *previous) ++(*time > *previous ? rising : falling);
    if (time) previous = time;
  }
  if (falling > 2 && falling > 4 * rising)
    throw InputError("its newest lines come first; save it again without --reverse");
}

/// Takes from `silent` each host that has a line from its kernel in `text`.
void cross_off_speakers(std::string_view text, std::set<std::string, std::less<>>& silent) {
  constexpr std::string_view tag = " kernel: ";
  for (size_t at = 0; !silent.empty() && (at = text.find(tag, at + 1)) != std::string_view::npos;) {
    const size_t start = text.find_last_of(" \n", at - 1) + 1;
    if (const auto host = silent.find(text.substr(start, at - start)); host != silent.end())
      silent.erase(host);
  }
}

}  // namespace

bool is_kernel_log(std::string_view head) {
  size_t known = 0;
  size_t kernel_words = 0;
  const std::vector<LogLine> lines = first_lines(head);
  for (const LogLine& line : lines) {
    if (line.message.starts_with("NVRM: Xid") ||
        (line.from_kernel() && line.message.starts_with(boot_keyword)))
      return true;
    if (line.recognised || is_fabric_manager_line(line)) ++known;
    if (reads_like_the_kernel(line.message)) ++kernel_words;
  }
  // A banner or a shell prompt may stand above a short log.
  return !lines.empty() && (known * 3 >= lines.size() || known > 50 || kernel_words * 10 >= lines.size());
}

Evidence read_kernel_log(TextInput& input) {
  const std::vector<LogLine> head = first_lines(input.head());
  refuse_newest_first(head);
  std::set<std::string> hosts;
  bool kernel_spoke = false;
  for (const LogLine& line : head) {
    if (!line.host.empty()) hosts.emplace(line.host);
    if (line.recognised ? line.from_kernel() : reads_like_the_kernel(line.message)) kernel_spoke = true;
  }

  std::set<std::string, std::less<>> silent;
  if (hosts.size() > 1) silent.insert(hosts.begin(), hosts.end());

  KernelLogScanner scanner;
  double lines = 0;
  std::string unfinished;
  for (std::string_view text = input.next_lines(); !text.empty(); text = input.next_lines()) {
    scanner.feed(text);
    for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++lines;
    kernel_spoke = kernel_spoke || contains(text, " kernel: ");
    cross_off_speakers(text, silent);
    unfinished = text.substr(text.rfind('\n') + 1);
  }
  if (!trim(unfinished).empty()) {
    ++lines;
    // Many whole logs lack their last newline, so only a line that stops within its head or an Xid proves a
    // cut.
    const LogLine last = parse_log_line(unfinished);
    const bool in_head = last.message.empty() || (unfinished.starts_with('[') && !contains(unfinished, "]"));
    const bool in_xid = std::string_view("NVRM: Xid").starts_with(last.message) ||
                        printable(last.message, 200) == scanner.cut_line();
    if (in_head || in_xid)
      throw InputError("it is truncated: its last line stops at '" + printable(unfinished, 100) + "'");
  }

  auto events = scanner.finish();
  for (const auto& [host, found] : events) hosts.insert(host);
  if (hosts.empty()) hosts.emplace();
  Evidence evidence;
  for (const std::string& host : hosts) {
    Observations& observed = evidence.nodes.emplace_back(Node{.name = printable(host)}).observed;
    observed.events = std::move(events[host]);
    observed.host().add(metric::log_lines, lines);
    if (!kernel_spoke || silent.contains(host))
      observed.add_gap("kernel.log", GapReason::unavailable, "the file holds no line from the kernel");
  }
  return evidence;
}

}  // namespace muster
