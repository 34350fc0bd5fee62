// nvidia-smi --query-gpu and --query-remapped-rows, with --format=csv.

#include <algorithm>
#include <array>

#include "health/parsers/nvidia/smi_samples.hpp"
#include "health/parsers/report_kind.hpp"
#include "health/parsers/report_merge.hpp"
#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {
namespace smi_csv {

constexpr std::string_view query_option = "--query-gpu=";

/// A spreadsheet may have saved it with semicolons or tabs, and with quotation marks.
std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  bool in_quotes = false;
  for (size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') in_quotes = !in_quotes;
    if (at < line.size() && (in_quotes || line[at] != separator)) continue;
    std::string_view cell = trim(line.substr(start, at - start));
    for (const std::string_view marks : {"\"\"", "[]"}) {
      if (cell.size() > 1 && cell.front() == marks[0] && cell.back() == marks[1])
        cell = trim(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
    start = at + 1;
  }
  return cells;
}

struct Header {
  char separator = ',';
  Strings names;
  Strings paths;
  /// It lists processes or retired pages.
  bool is_of_other_things = false;
};

/// With `noheader`, the command itself may stand above the rows.
std::optional<Header> header_of(std::string_view line) {
  if (contains(line, query_option)) line = before(after(line, query_option), " ");
  constexpr std::string_view in_names = "._\"";
  const auto name_length =
      std::ranges::find_if(line, [&](char c) { return !is_plain(c, in_names); }) - line.begin();
  std::string_view rest = line.substr(static_cast<size_t>(name_length));
  // A unit may follow the name.
  if (rest.starts_with(" [")) rest = after(rest, "]");
  rest.remove_prefix(std::min(rest.find_first_not_of("\" "), rest.size()));
  if (!rest.empty() && !contains(",;\t", rest.substr(0, 1))) return std::nullopt;
  Header header{.separator = rest.empty() ? ',' : rest[0]};
  bool is_known = false;
  for (const std::string_view cell : cells_of(line, header.separator)) {
    const std::string name = lower(trim(before(cell, "[")));
    if (!is_made_of(name, in_names) || (!name.empty() && !is_letter(name[0]))) return std::nullopt;
    header.paths.push_back(smi_path_of_column(name));
    header.names.push_back(name);
    // "index" and "name" head all sorts of tables.
    is_known = is_known || (!header.paths.back().empty() && name.find_first_of("._") != std::string::npos);
    if (name == "pid" || name == "process_name" || name == "retired_pages.address")
      header.is_of_other_things = true;
  }
  // A spreadsheet adds empty columns.
  while (!header.names.empty() && header.names.back().empty()) header.names.pop_back();
  return is_known ? std::optional(std::move(header)) : std::nullopt;
}

bool starts(std::string_view line) { return header_of(line).has_value(); }

bool continues(std::string_view line) {
  return line.find_first_of(",;\t") != std::string_view::npos || leading_number(line) ||
         line.starts_with('[') ||
         starts_with_any(line,
                         {"None", "Reset", "Reboot", "Drain", "Not Active", "Active", "Yes", "No", "GPU-"});
}

std::string_view as_flag(std::string_view value) {
  if (value == "1") return "Yes";
  return value == "0" ? "No" : value;
}

void add_reasons(std::string_view mask, SmiFields& fields) {
  using namespace clock_reason;
  const auto bits = parse_integer(after(lower(mask), "0x"), 16);
  if (!bits) return;
  for (const auto& [name, bit] :
       {std::pair("hwslowdown", hardware_slowdown), std::pair("swthermalslowdown", software_thermal),
        std::pair("hwthermalslowdown", hardware_thermal), std::pair("hwpowerbrakeslowdown", power_brake)}) {
    fields.emplace(fmt("clockseventreasons/{}", name),
                   (static_cast<uint64_t>(*bits) & bit) != 0 ? "Active" : "Not Active");
  }
}

SmiSamples::Sample sample_of(const Header& header, const std::vector<std::string_view>& cells) {
  SmiSamples::Sample sample;
  SmiFields& fields = sample.gpu.fields;
  for (size_t at = 0; at < cells.size(); ++at) {
    const std::string& path = header.paths[at];
    if (contains(cells[at], "ERR!")) sample.errors.push_back(header.names[at]);
    // Any column may say that the GPU is lost or needs a reset.
    if (path.empty() && !mentions_any(cells[at], {"lost", "reset", "unknown error", "corrupted"})) continue;
    // --query-remapped-rows writes 0 and 1.
    const bool is_flag = path == "remappedrows/pending" || path == "remappedrows/remappingfailureoccurred";
    std::string& field = fields[path.empty() ? "other" : path];
    if (!path.ends_with("bit/total") || leading_number(cells[at]) >= leading_number(field))
      field = printable(is_flag ? as_flag(cells[at]) : cells[at], 200);
  }
  add_reasons(fields["clockseventreasons/active"], fields);
  sample.gpu.address = pci_address(fields["address"]);
  // A spreadsheet may write 1.0 for 1.
  sample.number = gpu_number(before(fields["index"], "."));
  // The cell may hold any of NVML's errors instead, which is no request for a reset.
  if (!mentions_any(fields["gpurecoveryaction"],
                    {"none", "reset", "reboot", "drain", "imex", "lost", "unknown error"}))
    fields.erase("gpurecoveryaction");
  return sample;
}

/// A query may ask for a single fact, so most of them cannot speak for a GPU.
void note_what_was_not_asked(Observations& observed) {
  constexpr size_t enough = 3;
  constexpr std::array signs{&metric::ecc_uncorrected, &metric::remap_pending, &metric::clock_reasons,
                             &metric::gpu_recovery,    &metric::temperature,   &metric::pcie_width};
  bool is_brief = false;
  for (const Part* gpu : observed.all(PartKind::gpu)) {
    const auto is_shown = [&](const Metric* sign) { return gpu->find(*sign) != nullptr; };
    is_brief = is_brief || std::cmp_less(std::ranges::count_if(signs, is_shown), enough);
  }
  if (is_brief) return note_brief_report(observed, "this query of nvidia-smi", "nvidia-smi -q");
  for (const Part* gpu : observed.all(PartKind::gpu)) {
    for (const auto& [sign, check] : {std::pair(&metric::ecc_uncorrected, check_id::gpu_ecc),
                                      std::pair(&metric::remap_pending, check_id::gpu_remap),
                                      std::pair(&metric::clock_reasons, check_id::gpu_throttle),
                                      std::pair(&metric::temperature_limit, check_id::gpu_temperature)}) {
      if (gpu->find(*sign) == nullptr)
        observed.add_gap(check, GapReason::unavailable, "the query has no value for it", gpu->label);
    }
  }
}

/// Whether a cell, which may be cut, differs from the one above it only in its digits.
bool starts_alike(std::string_view cell, std::string_view above) {
  return std::ranges::equal(cell, above.substr(0, cell.size()), [](char now, char before) {
    return now == before || (is_hex(now) && is_hex(before));
  });
}

class Reader {
 public:
  void take(std::string_view line) {
    if (auto header = header_of(line)) {
      header_ = header->is_of_other_things ? std::nullopt : std::move(header);
      row_ = 0;
      return;
    }
    if (!header_) return;
    auto cells = cells_of(line, header_->separator);
    if (std::ranges::all_of(cells, &std::string_view::empty)) return;
    const size_t columns = header_->names.size();
    while (cells.size() > columns && cells.back().empty()) cells.pop_back();
    if (cells.size() == columns) return take_row(*header_, cells);
    // Other text follows, unless the line starts as the rows do.
    if (row_ > 0 && starts_alike(cells[0], first_cell_))
      throw InputError(fmt("it is truncated or damaged: a row has {} cells, but the header has {} columns",
                           cells.size(), columns));
    header_.reset();
  }

  bool found() const { return !samples_.empty(); }

  Observations finish() const {
    Observations observed = samples_.observations();
    const auto shown = static_cast<double>(observed.all(PartKind::gpu).size());
    observed.host().add_text(metric::driver_version, driver_, "nvidia");
    if (attached_ > shown) {
      observed.host().add(metric::driver_gpus, attached_);
      observed.add_gap(
          check_id::gpu_count, GapReason::failed,
          fmt("the query describes {} of {} GPUs: it is truncated, or was made with -i", shown, attached_));
    }
    note_what_was_not_asked(observed);
    return observed;
  }

 private:
  void take_row(const Header& header, const std::vector<std::string_view>& cells) {
    SmiSamples::Sample sample = sample_of(header, cells);
    if (leading_number(sample.gpu.fields["driver"])) driver_ = sample.gpu.fields["driver"];
    attached_ = std::max(attached_, leading_number(sample.gpu.fields["count"]).value_or(0));
    first_cell_ = cells[0];
    samples_.add(std::move(sample), row_++);
  }

  SmiSamples samples_;
  std::optional<Header> header_;
  size_t row_ = 0;
  std::string_view first_cell_;
  std::string driver_;
  double attached_ = 0;
};

/// Whether a header of GPUs has a row below it.
bool detect(std::string_view text) {
  std::optional<Header> header;
  for (const std::string_view line : filled_lines(text)) {
    if (auto next = header_of(line)) {
      header = std::move(next);
    } else if (header && !header->is_of_other_things &&
               cells_of(line, header->separator).size() >= header->names.size()) {
      return true;
    }
  }
  return false;
}

Observations read(std::string_view text) {
  Reader reader;
  for_each_line(text, [&](std::string_view line) { reader.take(line); });
  if (!reader.found())
    throw InputError("it is truncated or damaged: no row fits the header of nvidia-smi's query");
  return reader.finish();
}

}  // namespace smi_csv
}  // namespace

ReportKind smi_csv_kind() {
  return {.name = "nvidia-smi's query",
          .starts = smi_csv::starts,
          .continues = smi_csv::continues,
          .detect = smi_csv::detect,
          .read = one_machine<smi_csv::read>};
}

}  // namespace muster::health
