#include "config/nhc.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "config/nhc_stock.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/input/text_input.hpp"

namespace muster::config {
namespace {

constexpr std::string_view line_syntax = "a line must read 'TARGET || CHECK ARGUMENTS'";
/// Each is a process on the node.
constexpr size_t most_node_lines = 500;
constexpr size_t most_variable_bytes = size_t{16} << 10;

double number_at(const Strings& words, size_t at) {
  const auto value = at < words.size() ? leading_number(words[at]) : std::nullopt;
  if (!value) throw InputError(fmt("{} needs a number as its argument {}", words[0], at));
  return *value;
}

const std::string& word_at(const Strings& words, size_t at) {
  if (at >= words.size()) throw InputError(fmt("{} needs an argument {}", words[0], at));
  return words[at];
}

double gibibytes(const Strings& words, size_t at) {
  const auto kilobytes = nhc_kilobytes(word_at(words, at));
  if (!kilobytes) throw InputError(fmt("{} needs a size such as 2GB as its argument {}", words[0], at));
  return *kilobytes / (1 << 20);
}

void set_floor(Profile& profile, const Metric& metric, const char* method, double floor,
               const std::string& source) {
  profile.expect({std::string(metric.name), method, {}, floor, source});
}

void expect_memory(const Strings& words, Profile& profile) {
  profile.memory_gib = gibibytes(words, 1);
  profile.memory_tolerance = 0;
  if (words.size() <= 3) return;
  profile.memory_tolerance = words[3].ends_with('%')
                                 ? number_at(words, 3)
                                 : 100 * gibibytes(words, 3) / std::max(*profile.memory_gib, 1e-9);
}

void expect_copy_speeds(const Strings& words, const std::string& source, Profile& profile) {
  for (const Metric* way : {&metric::host_to_device, &metric::device_to_host})
    set_floor(profile, *way, "copy-engine/64MiB", number_at(words, 1), source);
  if (words.size() == 3)
    set_floor(profile, metric::peer_bandwidth, "copy-engine/256MiB", number_at(words, 2), source);
}

/// The mount point of a line that asks for no more than a profile's mount does, so that muster also tries a
/// write.
std::optional<std::string> plain_mount_point(const Strings& words) {
  if (words[0] != "check_fs_mount_rw" || (words.size() != 2 && (words.size() != 3 || words[1] != "-f")))
    return std::nullopt;
  // The survey lists only file systems that hold data.
  const auto is_below = [&](const char* folder) { return words.back().starts_with(folder); };
  if (!is_below("/") ||
      std::ranges::any_of(std::array{"/dev", "/proc", "/sys", "/run", "/snap", "/var/lib"}, is_below))
    return std::nullopt;
  return words.back();
}

/// False for a check that muster's own probes have no counterpart of.
bool translate(const NhcWords& line, const std::string& source, Profile& profile) {
  const Strings& words = line.words;
  const std::string check = lower(words[0]);
  // What muster checks on every run, by rules of its own.
  static const Strings always{
      "check_nvsmi_healthmon", "check_gpu_xid",          "check_gpu_ecc",  "check_gpu_clock_throttling",
      "check_nvlink_status",   "check_ib_link_flapping", "check_gpu_xgmi", "check_gpu_persistence"};
  if (contains(always, check)) return true;
  // Its other arguments, which name a file by a variable, are of no use here.
  if ((check == "check_nccl_allreduce" || check == "check_rccl_allreduce") && words.size() > 1 &&
      leading_number(words[1])) {
    set_floor(profile, metric::bus_bandwidth, "all_reduce/16GiB/node", number_at(words, 1), source);
    return true;
  }
  if (line.needs_shell) return false;

  if (check == "check_hw_cpuinfo") {
    profile.cpus = number_at(words, 3);
  } else if (check == "check_hw_physmem") {
    expect_memory(words, profile);
  } else if (check == "check_hw_ib" && words.size() < 3) {
    profile.rdma_rate = number_at(words, 1);
    profile.rdma_ports = 1;
  } else if (check == "check_hw_ib") {
    profile.named_ports.emplace_back(words[2], number_at(words, 1));
  } else if (check == "check_hw_eth") {
    profile.present_interfaces.push_back(word_at(words, 1));
  } else if (check == "check_nvme_count") {
    profile.nvme_drives = number_at(words, 1);
  } else if (check == "check_gpu_count") {
    profile.gpus = number_at(words, 1);
  } else if (check == "check_gpu_bw" && words.size() <= 3) {
    expect_copy_speeds(words, source, profile);
  } else if (check == "check_ib_bw_non_gdr") {
    set_floor(profile, metric::loopback_rate, "rdma-write/1MiB", number_at(words, 1), source);
  } else if (check == "check_ib_bw_gdr") {
    set_floor(profile, metric::gpudirect_rate, "rdma-write/1MiB/gpu", number_at(words, 1), source);
  } else if (const auto point = plain_mount_point(words)) {
    profile.mounts.push_back({.path = *point});
  } else {
    return false;
  }
  return true;
}

/// Follows the lines that apply to one host.
class NhcReading {
 public:
  NhcReading(const std::string& host, Profile& profile)
      : profile_(profile),
        variables_{{"PATH", "/sbin:/usr/sbin:/bin:/usr/bin"},
                   {"HOSTNAME", host},
                   {"HOSTNAME_S", std::string(before(host, "."))}} {
    profile.nhc_checks = 0;
  }

  void read(size_t number, std::string_view text) {
    const NhcWords line = split_nhc_words(text, variables_);
    if (line.words.empty()) throw InputError(std::string(line_syntax));
    if (assign(line)) return;
    const std::string place = fmt("line {}", number);
    if (!translate(line, profile_.source, profile_) && !add_stock_check(place, line)) {
      // Its arguments may hold a secret.
      const std::string name = printable(before(line.words[0], "="), 60);
      profile_.unsupported.push_back(fmt("{}: {}{}; remove the line, or make it a check in muster.yaml",
                                         place, name,
                                         line.needs_shell ? " with this shell syntax or variable" : ""));
      return;
    }
    ++*profile_.nhc_checks;
  }

 private:
  /// False if the line does anything but set variables to what is known here.
  bool assign(const NhcWords& line) {
    const auto settings = std::span(line.words).subspan(line.words[0] == "export" ? 1 : 0);
    const auto is_setting = [](const std::string& word) {
      return contains(word, "=") && is_variable(before(word, "="));
    };
    if (!std::ranges::all_of(settings, is_setting)) return false;
    for (const std::string& setting : settings) {
      const std::string name(before(setting, "="));
      variables_.erase(name);
      if (!line.needs_shell) variables_[name] = after(setting, "=");
      variable_bytes_ += setting.size();
    }
    if (variable_bytes_ > most_variable_bytes) throw InputError("the variables take more than 16 KiB");
    return !line.needs_shell;
  }

  bool add_stock_check(const std::string& place, const NhcWords& line) {
    auto check = read_stock_check(line);
    if (!check) return false;
    if (profile_.nhc_lines.size() == most_node_lines)
      throw InputError(fmt("more than {} checks would run on one node", most_node_lines));
    check->place = place;
    for (const auto& [name, value] : variables_) {
      // Without the host's name, comparable nodes can share one request.
      if (!name.starts_with("HOSTNAME")) check->variables.push_back(fmt("{}={}", name, value));
    }
    profile_.nhc_lines.push_back(std::move(*check));
    return true;
  }

  Profile& profile_;
  NhcVariables variables_;
  size_t variable_bytes_ = 0;
};

/// NHC reads its file with `read`, which takes one level of backslashes away, and joins a line that ends in
/// one to the next. Gives each line's number and text.
std::vector<std::pair<size_t, std::string>> logical_lines(std::string_view text) {
  std::vector<std::pair<size_t, std::string>> lines{{1, ""}};
  size_t number = 1;
  bool escaped = false;
  for (const char c : text) {
    if (c == '\n') ++number;
    const bool literal = std::exchange(escaped, !escaped && c == '\\');
    if (c == '\n' && !literal) lines.emplace_back(number, "");
    if (c != '\n' && !escaped) lines.back().second += c;
  }
  return lines;
}

}  // namespace

NhcFile::NhcFile(const std::string& path) : name_(base_name(path)) {
  Strings mistakes;
  for (const auto& [number, raw] : logical_lines(TextInput(path).read_all(size_t{1} << 20))) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      const std::string_view target = trim(before(line, "||"));
      if (target.empty() || target.size() > 1000) throw InputError(std::string(line_syntax));
      // NHC's `eval` makes each run of white space one space, within quotes too.
      const auto parts = words(after(line, "||"));
      std::string text = join({parts.begin(), parts.end()}, " ");
      Profile trial;
      NhcReading("", trial).read(number, text);
      lines_.push_back({number, MatchString(target), std::move(text)});
    } catch (const InputError& error) {
      if (mistakes.size() < 20) mistakes.push_back(fmt("{}:{}: {}", printable(path), number, error.what()));
    }
  }
  if (!mistakes.empty()) throw InputError(join(mistakes, "\n"));
  if (lines_.empty()) throw InputError(printable(path) + " holds no check");
}

void NhcFile::amend(const std::string& host, Profile& profile) const {
  profile.name = profile.source = name_;
  NhcReading reading(host, profile);
  for (const Line& line : lines_) {
    try {
      if (line.target.matches(host)) reading.read(line.number, line.text);
    } catch (const InputError& error) {
      // A mistake that shows only with this host's variables must not end the check of the others.
      profile.unsupported.push_back(fmt("line {}: this line here: {}", line.number, error.what()));
    }
  }
}

}  // namespace muster::config
