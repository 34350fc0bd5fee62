// A run for a person: the answer, what needs attention, and for one node its figures.

#include <algorithm>

#include "health/report/diagnosis.hpp"
#include "health/report/report.hpp"
#include "health/report/storage.hpp"
#include "health/report/summary.hpp"
#include "health/report/trials.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/statistics.hpp"
#include "util/table.hpp"

namespace muster::health {
namespace {

/// The last cell of each row is its action. Where a long message would push one out of its column, each
/// follows its own message instead, in brackets.
Strings align_concerns(std::vector<Strings> rows) {
  constexpr size_t longest_in_a_column = 84;
  const auto has_action = [](const Strings& row) { return !row.back().empty(); };
  const auto sticks_out = [&](const Strings& row) {
    return has_action(row) && row[row.size() - 2].size() > longest_in_a_column;
  };
  if (std::ranges::count_if(rows, has_action) < 2 || std::ranges::none_of(rows, sticks_out))
    return align(rows);
  for (Strings& row : rows) {
    const std::string action = std::move(row.back());
    row.pop_back();
    if (!action.empty()) row.back() += fmt("  [{}]", action);
  }
  return align(rows);
}

}  // namespace

std::string painted(std::string_view text, Status status, TextStyle style) {
  constexpr std::array codes{"2", "1;32", "1;33", "1;35", "1;31"};
  return style.colour ? fmt("\x1b[{}m{}\x1b[0m", codes[static_cast<size_t>(status)], text)
                      : std::string(text);
}

void write_concerns(const Run& run, TextStyle style, Output& out) {
  const std::vector<Concern> found = concerns(run, style.verbose);
  const bool one_place =
      run.of_live_nodes ? run.nodes.size() == 1 : std::ranges::all_of(found, [&](const Concern& concern) {
        return concern.nodes == found[0].nodes && run.nodes.size() <= 1;
      });
  std::vector<Strings> rows;
  for (const Concern& concern : found) {
    const Finding& finding = *concern.example;
    std::string label(name_of(finding.status));
    for (char& c : label) c = static_cast<char>(c - 'a' + 'A');
    const bool own_file = !run.of_live_nodes && !run.findings.empty();
    rows.push_back({label, one_place && !own_file ? "" : concern.nodes, printable(finding.check.view()),
                    concern.components, concern.message, std::string(advice(finding))});
  }
  if (!rows.empty()) out << "\n";
  const Strings lines = align_concerns(rows);
  for (size_t i = 0; i < lines.size(); ++i) {
    out << painted(rows[i][0], found[i].example->status, style)
        << std::string_view(lines[i]).substr(rows[i][0].size()) << "\n";
  }
}

namespace {

void write_figures(const Node& node, bool with_name, Output& out) {
  struct Column {
    const char* title;
    const Metric& metric;
  };
  const std::array<Column, 11> columns{{{"GEMM bf16", metric::gemm_bf16},
                                        {"library bf16", metric::library_bf16},
                                        {"library fp8", metric::library_fp8},
                                        {"memory", metric::memory_bandwidth},
                                        {"from host", metric::host_to_device},
                                        {"to host", metric::device_to_host},
                                        {"from GPUs", metric::peer_bandwidth},
                                        {"tested", metric::memory_tested},
                                        {"burn", metric::burn_rate},
                                        {"power", metric::burn_power},
                                        {"hottest", metric::burn_temperature}}};
  std::vector<Strings> rows{Strings(columns.size() + 1)};
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    Strings row(columns.size() + 1);
    for (size_t i = 0; i < columns.size(); ++i) {
      const Metric& metric = columns[i].metric;
      Series values;
      for (const Reading* reading : gpu->find_all(metric)) {
        values.insert(values.end(), reading->series().begin(), reading->series().end());
        if (metric.kind != ReadingKind::series) values.push_back(reading->number());
      }
      if (values.empty()) continue;
      const bool heat = metric.unit == "C";
      row[0] = printable(gpu->name());
      row[i + 1] =
          fmt("{} {}", figure(heat ? std::ranges::max(values) : median(values)), heat ? "°C" : metric.unit);
      rows[0][i + 1] = columns[i].title;
    }
    if (!row[0].empty()) rows.push_back(std::move(row));
  }
  if (rows.size() == 1) return;
  if (with_name) rows[0][0] = printable(node.name);
  out << "\n";
  for (const std::string& line : align(rows)) out << line << "\n";
}

}  // namespace

void write_text(const Run& run, TextStyle style, Output& out) {
  out << painted(headline(run), run.verdict(), style);
  for (const std::string& fact : circumstances(run)) out << " · " << fact;
  out << "\n";
  if (run.diagnosis) {
    write_diagnosis_text(run, style.verbose, out);
    if (style.verbose) write_concerns(run, style, out);
    return;
  }
  write_concerns(run, style, out);
  for (const Node& node : run.nodes) {
    if (run.nodes.size() == 1 || run.command == "bench gpu") write_figures(node, run.nodes.size() > 1, out);
  }
  write_trials(run, style.verbose, out);
  write_storage_text(run, style.verbose, out);
  if (!run.stored || !run.of_live_nodes || run.verdict() == Status::pass) return;
  const bool drainable = std::ranges::count(run.nodes, Status::fail, &Node::verdict) > 0 && !run.injected &&
                         is_scheduler(run.scheduler()) && !style.draining;
  out << "\n" << (drainable ? fmt("Next: muster nodes drain --run {}      ", run.short_id()) : "");
  out << "Details: muster runs show " << run.short_id() << " -v\n";
  if (run.verdict() == Status::unknown) out << "What to do about UNKNOWN: muster help unknown\n";
}

}  // namespace muster::health
