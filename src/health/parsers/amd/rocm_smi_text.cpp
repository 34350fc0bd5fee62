// The text of rocm-smi (python_smi_tools/rocm_smi.py): its concise table, whose columns have changed with
// most releases, the lines "GPU[0] : key: value", which have the keys of its JSON, and its tables of errors
// and pages.

#include <algorithm>
#include <map>

#include "health/parsers/amd/amd_report.hpp"
#include "health/parsers/report_kind.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace rocm_smi_text {

using Words = std::vector<std::string_view>;

std::optional<size_t> gpu_of(std::string_view line) {
  return starts_with_any(line, {"GPU["}) && contains(line, "]") ? gpu_number(before(line.substr(4), "]"))
                                                                : std::nullopt;
}

bool is_concise_header(std::string_view line) {
  return starts_with_any(line, {"GPU ", "Device "}) && mentions_any(line, {"sclk"}) &&
         mentions_any(line, {"temp"});
}

bool starts(std::string_view line) {
  if (line.starts_with("=="))
    return mentions_any(line, {"rocm system management interface", " concise info "});
  return is_concise_header(line) || (gpu_of(line) && trim(after(line, "]")).starts_with(':'));
}

bool continues(std::string_view line) {
  return is_digit(line[0]) ||
         starts_with_any(line, {"==", "__", "--", "GPU", "Driver version", "ERROR: ", "WARNING: "}) ||
         mentions_any(line, {" enabled ", " disabled "});
}

bool detect(std::string_view text) {
  return std::ranges::any_of(filled_lines(text), [](std::string_view line) {
    return is_concise_header(line) || mentions_any(line, {"rocm system management interface",
                                                          "temperature (sensor ", "ras info", "pages info"});
  });
}

/// The first word that is a number with one of these units.
std::string_view value_with_unit(const Words& row, std::initializer_list<std::string_view> units) {
  const auto found = std::ranges::find_if(row, [&](std::string_view word) {
    const size_t end = word.find_first_not_of("0123456789.");
    return end != 0 && end != std::string_view::npos &&
           std::ranges::count(units, lower(word.substr(end))) > 0;
  });
  return found == row.end() ? "" : *found;
}

class Reader {
 public:
  void take(std::string_view line) {
    if (is_concise_header(line)) {
      table_ = Table::concise;
      sensor_ = "edge";
      note_sensor(line);
    } else if (const auto number = gpu_of(line)) {
      take_gpu_line(*number, trim(after(line, ":")));
    } else if (starts_with_any(line, {"Driver version:"})) {
      driver_ = printable(after(line, ":"), 80);
    } else if (line.starts_with("==") && std::ranges::any_of(line, is_letter)) {
      table_ = Table::none;
      if (mentions_any(line, {"rocm system management interface"})) is_open_ = true;
      if (mentions_any(line, {"end of rocm smi log"})) is_open_ = false;
    } else if (table_ == Table::concise) {
      take_concise_row(line);
    } else if (table_ != Table::none) {
      take_listed_row(words(line));
    }
  }

  Observations finish() const {
    Observations observed = amd_text_observations(gpus_, driver_, "this summary of rocm-smi", "rocm-smi -a");
    // The concise table says too little in any case.
    if (is_open_ && gpu_ != nullptr) {
      observed.add_gap(check_id::gpu_driver, GapReason::failed,
                       "rocm-smi's report stops before its last line, 'End of ROCm SMI Log'");
    }
    return observed;
  }

 private:
  enum class Table : uint8_t { none, concise, errors, pages };

  void note_sensor(std::string_view heading) {
    if (mentions_any(heading, {"(junction)"})) sensor_ = "junction";
  }

  void take_gpu_line(size_t number, std::string_view rest) {
    gpu_ = &amd_gpu_at(gpus_, static_cast<int64_t>(number));
    table_ = Table::none;
    pages_.clear();
    if (mentions_any(rest, {"ras info"})) table_ = Table::errors;
    if (mentions_any(rest, {"pages info"})) table_ = Table::pages;
    if (contains(rest, ":")) gpu_->set(lower(trim(before(rest, ":"))), after(rest, ":"));
  }

  /// `0  2  0x74a1, 24959  60.0°C  319.0W  NPS1, DPX, 0  2203Mhz  1900Mhz  0%  auto  750.0W  0%  0%`, or at
  /// its shortest `0  35.0c  12.0W  800Mhz  1600Mhz  0%  auto  300.0W  0%  0%`.
  void take_concise_row(std::string_view line) {
    const Words row = words(line);
    // A star marks a secondary die.
    const auto number = gpu_number(before(row[0], "*"));
    if (!number) return note_sensor(line);
    constexpr size_t fewest_columns = 7;
    if (row.size() < fewest_columns)
      throw InputError("it is truncated or damaged: a row of rocm-smi's table is short");
    AmdValues& gpu = amd_gpu_at(gpus_, static_cast<int64_t>(*number));
    const std::string_view temperature = value_with_unit(row, {"c", "°c",
                                                               "\xB0"
                                                               "c"});
    gpu.set(fmt("temperature (sensor {}) (c)", sensor_), temperature);
    if (temperature.empty() && value_with_unit(row, {"mhz"}).empty()) gpu.set(AmdValues::silent, "yes");
    for (size_t at = 2; at < row.size(); ++at) {
      if (row[at - 2].ends_with(',') && row[at - 1].ends_with(',')) gpu.set("partition_id", row[at]);
    }
  }

  /// `UMC  ENABLED  2  0`, with the corrected errors first; or `0x1f3a  0x1000  pending`.
  void take_listed_row(const Words& row) {
    static const std::map<std::string, std::string> lists{
        {"reserved", "retired"}, {"pending", "pending"}, {"unreservable", "un_res"}};
    if (table_ == Table::errors && row.size() >= 4 && parse_integer(row.back())) {
      // A block that is off counts nothing, so its zero says nothing.
      if (lower(row[1]) == "disabled" && row.back() == "0") return;
      gpu_->set(fmt("ecc_blocks/{}/correctable_count", lower(row[0])), row[row.size() - 2]);
      gpu_->set(fmt("ecc_blocks/{}/uncorrectable_count", lower(row[0])), row.back());
    } else if (const auto list = lists.find(lower(row.back()));
               table_ == Table::pages && list != lists.end()) {
      gpu_->set(list->second, std::to_string(++pages_[list->second]));
    }
  }

  AmdGpus gpus_;
  AmdValues* gpu_ = nullptr;
  std::map<std::string, size_t> pages_;
  std::string driver_;
  std::string_view sensor_;
  Table table_ = Table::none;
  bool is_open_ = false;
};

Observations read(std::string_view text) {
  Reader reader;
  for_each_line(text, [&](std::string_view line) { reader.take(line); });
  return reader.finish();
}

}  // namespace rocm_smi_text
}  // namespace

ReportKind rocm_smi_text_kind() {
  return {.name = "rocm-smi's text",
          .starts = rocm_smi_text::starts,
          .continues = rocm_smi_text::continues,
          .detect = rocm_smi_text::detect,
          .read = one_machine<rocm_smi_text::read>,
          .outlasts_other_lines = true};
}

}  // namespace muster::health
