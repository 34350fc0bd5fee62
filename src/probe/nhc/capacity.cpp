// The checks of load, memory, mounts, and a file system's space and inodes.

#include <sys/statvfs.h>

#include <array>
#include <cmath>
#include <set>

#include "probe/nhc/checks.hpp"
#include "probe/nhc/process_table.hpp"
#include "probe/storage/mount_table.hpp"
#include "util/format.hpp"
#include "util/match_string.hpp"

namespace muster::probe::nhc {
namespace {

/// HW_SOCKETS, HW_CORES or HW_THREADS. Where /proc/cpuinfo names no sockets, as on Arm, each CPU counts as
/// one.
double cpu_count(const Machine& machine, std::string_view variable) {
  const std::string text = machine.at("/proc/cpuinfo").text();
  std::map<std::string_view, double> fields;
  std::set<std::string_view> sockets;
  double threads = 0;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view key = trim(before(line, ":"));
    if (key == "processor") ++threads;
    if (key == "physical id") sockets.insert(after(line, ":"));
    fields[key] = leading_number(trim(after(line, ":"))).value_or(0);
  }
  if (sockets.empty() || variable == "HW_THREADS") return threads;
  return static_cast<double>(sockets.size()) * (variable == "HW_CORES" ? fields["cpu cores"] : 1);
}

std::string count_text(double count) { return fmt("{:.0f} inodes", count); }
std::string percent_text(double percent) { return fmt("{}%", percent); }

struct Amount {
  /// The words on either side of it, such as "/tmp has " and " free".
  std::string before;
  double value = 0;
  std::string after;
  std::string (*text)(double) = size_text;

  std::string describe() const { return before + text(value) + after; }

  Outcome within(std::optional<double> least, std::optional<double> most, double slack = 0) const {
    if (least && value + slack < *least)
      return Outcome::fail(fmt("{}; the least is {}", describe(), text(*least)));
    if (most && value - slack > *most)
      return Outcome::fail(fmt("{}; the most is {}", describe(), text(*most)));
    return Outcome::pass(describe());
  }

  Outcome below(std::optional<double> limit) const {
    if (limit && value >= *limit) return Outcome::fail(fmt("{}; the limit is {}", describe(), text(*limit)));
    return Outcome::pass(describe());
  }
};

/// As df shows it, in kB or in inodes.
struct Usage {
  double total = 0;
  double used = 0;
  double available = 0;

  double percent_used() const { return used > 0 ? std::ceil(100 * used / (used + available)) : 0; }
};

Usage usage_of(const struct statvfs& system, bool of_inodes) {
  const double unit = of_inodes ? 1 : static_cast<double>(system.f_frsize) / 1024;
  const auto total = static_cast<double>(of_inodes ? system.f_files : system.f_blocks);
  const auto free = static_cast<double>(of_inodes ? system.f_ffree : system.f_bfree);
  const auto available = static_cast<double>(of_inodes ? system.f_ffree : system.f_bavail);
  return {total * unit, (total - free) * unit, available * unit};
}

Outcome judge_usage(const Usage& usage, bool of_inodes, const NhcCheck& check) {
  const auto read_limit = of_inodes ? nhc_count : nhc_kilobytes;
  Amount amount{
      .before = check.operand(0) + " has ", .value = usage.total, .text = of_inodes ? count_text : size_text};
  const bool is_of_free = check.name.ends_with("free");
  if (!is_of_free && !check.name.ends_with("used"))
    return amount.within(read_limit(check.operand(1)), read_limit(check.operand(2)));

  amount.after = is_of_free ? " free" : " used";
  amount.value = is_of_free ? usage.available : usage.used;
  std::optional<double> limit = nhc_percent(check.operand(1));
  if (limit) {
    amount.value = is_of_free ? 100 - usage.percent_used() : usage.percent_used();
    amount.text = percent_text;
    if (of_inodes) amount.after = " of its inodes" + amount.after;
  } else {
    limit = read_limit(check.operand(1));
  }
  return is_of_free ? amount.within(limit, {}) : amount.below(limit);
}

/// Options can hold a user's name or a key, so they are not shown.
std::optional<std::string> mount_mismatch(const Mount& mount, const NhcCheck& check) {
  if (check.name.ends_with("_rw") && mount.read_only) return "is mounted read-only";
  if (check.name.ends_with("_ro") && !mount.read_only) return "is mounted writable";
  for (const std::string& wanted : check.all('s')) {
    if (!MatchString(wanted).matches(mount.source))
      return fmt("is mounted from {}, not {}", mount.source, wanted);
  }
  for (const std::string& wanted : check.all('t')) {
    if (!MatchString(wanted).matches(mount.type)) return fmt("is of type {}, not {}", mount.type, wanted);
  }
  for (const std::string& wanted : check.all('o')) {
    if (!MatchString(wanted).matches(mount.options)) return fmt("has options that do not match {}", wanted);
  }
  return std::nullopt;
}

Outcome without_mount_table() {
  return Outcome::none(GapReason::failed, "the table of mounts cannot be read");
}

}  // namespace

std::string size_text(double kilobytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; kilobytes >= 1024 && unit + 1 < units.size(); ++unit) kilobytes /= 1024;
  return fmt("{} {}", figure(kilobytes), units.at(unit));
}

Outcome check_load(const Machine& machine, const NhcCheck& check) {
  constexpr std::array minutes{1, 5, 15};
  const std::string text = machine.at("/proc/loadavg").text();
  const auto loads = words(text);
  if (loads.size() < minutes.size()) return Outcome::none(GapReason::failed, "/proc/loadavg cannot be read");
  for (size_t at = 0; at < minutes.size(); ++at) {
    const auto limit = nhc_load_limit(check.operand(at));
    if (!limit) continue;
    const double cpus = limit->per.empty() ? 1 : cpu_count(machine, limit->per);
    if (cpus == 0) return Outcome::none(GapReason::failed, "/proc/cpuinfo does not give " + limit->per);
    if (parse_number(loads[at]) >= limit->factor * cpus) {
      return Outcome::fail(
          fmt("the {}-minute load is {}; the limit is {}", minutes.at(at), loads[at], limit->factor * cpus));
    }
  }
  return Outcome::pass(fmt("the loads are {}, {} and {}", loads[0], loads[1], loads[2]));
}

Outcome check_memory(const Machine& machine, const NhcCheck& check) {
  const std::string text = machine.at("/proc/meminfo").text();
  if (!proc_field(text, "MemTotal")) return Outcome::none(GapReason::failed, "/proc/meminfo cannot be read");
  const auto field = [&](std::string_view name) { return proc_field(text, name).value_or(0); };
  const bool is_of_free = check.name.ends_with("_free");
  const double memory =
      is_of_free ? field("MemFree") + field("Buffers") + field("Cached") : field("MemTotal");
  const double swap = field(is_of_free ? "SwapFree" : "SwapTotal");

  Amount amount{.value = memory + swap, .after = " of memory and swap"};
  if (contains(check.name, "_swap")) amount = {.value = swap, .after = " of swap"};
  if (contains(check.name, "_physmem")) amount = {.value = memory, .after = " of memory"};
  if (is_of_free) {
    amount.after += " free";
    return amount.within(nhc_kilobytes(check.operand(0)), {});
  }
  const auto percent = nhc_percent(check.operand(2));
  const double slack = percent ? amount.value * *percent / 100 : nhc_kilobytes(check.operand(2)).value_or(0);
  return amount.within(nhc_kilobytes(check.operand(0)), nhc_kilobytes(check.operand(1)), slack);
}

Outcome check_mounts(const Machine& machine, const NhcCheck& check) {
  // Looking below an automount point mounts it.
  for (const std::string& point : check.all('F')) static_cast<void>(machine.at(point + "/.").exists());
  const auto mounts = read_mounts(machine.root);
  if (!mounts) return without_mount_table();
  for (const std::string& point : check.operands) {
    const auto found = mounts->find(point);
    const auto problem = found == mounts->end() ? "is not mounted" : mount_mismatch(found->second, check);
    if (problem) return Outcome::fail(fmt("{} {}", point, *problem));
  }
  return Outcome::pass("mounted as expected: " + join(check.operands, " "));
}

Outcome check_space(const Machine& machine, const NhcCheck& check) {
  const std::string point = check.operand(0);
  const auto mounts = read_mounts(machine.root);
  if (!mounts) return without_mount_table();
  if (!mounts->contains(point))
    return Outcome::none(GapReason::unsupported,
                         point + " is not a mount point, so NHC would not check it either");
  struct statvfs system{};
  if (statvfs(machine.at(point).str().c_str(), &system) != 0) {
    const SystemError error{errno, point};
    return Outcome::none(error.denied() ? GapReason::denied : GapReason::failed, error.message());
  }
  const bool of_inodes = check.name.starts_with("check_fs_i");
  const Usage usage = usage_of(system, of_inodes);
  if (usage.total == 0) return Outcome::none(GapReason::unsupported, point + " has no fixed capacity");
  return judge_usage(usage, of_inodes, check);
}

}  // namespace muster::probe::nhc
