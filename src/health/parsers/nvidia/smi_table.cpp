// nvidia-smi without options. Each GPU has two lines of three cells, and from driver 450 on a third for MIG.

#include "health/parsers/nvidia/smi_samples.hpp"
#include "health/parsers/report_kind.hpp"
#include "health/parsers/report_merge.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {
namespace smi_table {

using Cells = std::vector<std::string_view>;

/// `0  NVIDIA A40  On | 00000000:2A:00.0 Off | 0`
bool is_first_line(const Cells& cells) {
  return cells.size() == 3 && gpu_number(before(cells[0], " ")) && contains(cells[0], " ") &&
         (!pci_address(cells[1]).empty() || (cells[1].starts_with("ERR!") && !contains(cells[1], "/")));
}

bool starts(std::string_view line) {
  return line.starts_with('|') &&
         (starts_with_any(trim(line.substr(1)), {"NVIDIA-SMI "}) || is_first_line(boxed_cells(line)));
}

/// The first word of a cell, and the rest.
std::pair<std::string_view, std::string_view> first_and_rest(std::string_view cell) {
  return {before(cell, " "), trim(after(cell, " "))};
}

class Reader {
 public:
  void take(std::string_view line) {
    const Cells cells = boxed_cells(line);
    if (cells.size() == 1 && starts(line)) {
      driver_ = printable(before(trim(after(lower(line), "version:")), " "), 40);
    } else if (is_first_line(cells)) {
      end_gpu();
      read_first_line(cells);
    } else if (gpu_ && cells.size() == 3) {
      read_later_line(cells);
    } else {
      end_gpu();
      if (cells.size() == 4) read_mig_device(cells);
      if (contains(line, "ERR!")) stray_error_ = printable(line, 100);
    }
  }

  Observations finish() {
    end_gpu();
    if (samples_.empty()) throw InputError("it is truncated: nvidia-smi's table shows no GPU");
    Observations observed = samples_.observations();
    if (!driver_.empty() && is_digit(driver_[0]))
      observed.host().add_text(metric::driver_version, driver_, "nvidia");
    if (!stray_error_.empty()) {
      observed.add_gap(check_id::gpu_driver, GapReason::failed,
                       fmt("nvidia-smi's table shows an error outside its GPUs' rows: '{}'", stray_error_));
    }
    note_brief_report(observed, "nvidia-smi's table", "nvidia-smi -q");
    return observed;
  }

 private:
  void put(std::string_view title, const std::string& path, std::string_view value) {
    if (!gpu_) return;
    if (contains(value, "ERR!")) {
      gpu_->errors.emplace_back(title);
    } else if (!path.empty()) {
      gpu_->gpu.fields[path] = printable(value, 80);
    }
  }

  void read_first_line(const Cells& cells) {
    const auto [number, rest] = first_and_rest(cells[0]);
    gpu_ = SmiSamples::Sample{.gpu = {.address = pci_address(cells[1])}, .number = gpu_number(number)};
    lines_ = 1;
    const size_t gap = rest.rfind(' ');
    const std::string_view persistence = gap == std::string_view::npos ? "" : rest.substr(gap + 1);
    put("name", "productname", trim(rest.substr(0, gap)));
    put("persistence mode", "persistencemode", enabled_or_not(persistence));
    put("bus or display", "", cells[1]);
    // With MIG the counts are those of its devices, and this cell says "On".
    const bool is_count = leading_number(cells[2]).has_value();
    put("ECC", "eccmode/current", is_count ? "Enabled" : enabled_or_not(cells[2]));
    if (is_count) put("ECC", "eccerrors/volatile/doublebit/total", cells[2]);
  }

  /// `0%  26C  P8  12W / 300W | 0MiB / 46068MiB | 0%  Default`, and then ` | | Disabled`.
  void read_later_line(const Cells& cells) {
    if (++lines_ > 2) return put("MIG mode", "migmode/current", cells[2]);
    const auto [fan, after_fan] = first_and_rest(cells[0]);
    const auto [temperature, after_temperature] = first_and_rest(after_fan);
    const auto [state, power] = first_and_rest(after_temperature);
    const auto [utilisation, mode] = first_and_rest(cells[2]);
    put("fan", "", fan);
    put("temperature", "temperature/gpucurrenttemp", temperature);
    put("performance state", "", state);
    put("power", "powerreadings/powerdraw", before(power, "/"));
    put("power limit", "powerreadings/powerlimit", after(power, "/"));
    put("memory in use", "fbmemoryusage/used", before(cells[1], "/"));
    put("memory size", "fbmemoryusage/total", after(cells[1], "/"));
    put("utilisation", "utilization/gpu", utilisation);
    put("compute mode", "", mode);
  }

  /// `0  2  0  0 | 26MiB / 40448MiB | 60  0 | 3 0 3 0 3`, where the third cell has SMs and uncorrected
  /// errors.
  void read_mig_device(const Cells& cells) {
    const auto number = gpu_number(before(cells[0], " "));
    const std::string_view errors = first_and_rest(cells[2]).second;
    if (number && leading_number(errors) > 0) {
      samples_.add({.gpu = {.fields = {{"eccerrors/volatile/doublebit/total", printable(errors, 20)}}},
                    .number = number},
                   0);
    }
  }

  void end_gpu() {
    if (!gpu_) return;
    if (lines_ < 2 && gpu_->errors.empty())
      throw InputError(
          fmt("it is truncated: nvidia-smi's table stops within GPU {}", gpu_->number.value_or(0)));
    samples_.add(std::move(*gpu_), 0);
    gpu_.reset();
  }

  static std::string_view enabled_or_not(std::string_view word) {
    if (equal_ignoring_case(word, "on")) return "Enabled";
    return equal_ignoring_case(word, "off") ? "Disabled" : word;
  }

  SmiSamples samples_;
  std::optional<SmiSamples::Sample> gpu_;
  int lines_ = 0;
  std::string driver_;
  std::string stray_error_;
};

}  // namespace smi_table
}  // namespace

ReportKind smi_table_kind() {
  return {.name = "nvidia-smi's table",
          .starts = smi_table::starts,
          .continues = is_boxed_line,
          .read = one_machine<read_line_by_line<smi_table::Reader>>};
}

}  // namespace muster::health
