#include "health/parsers/report_sections.hpp"

#include <algorithm>

#include "health/parsers/report_merge.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

constexpr size_t largest_report = size_t{32} << 20;

/// A bit for each kind of report that may start with the line.
uint32_t kinds_started_by(std::string_view trimmed) {
  uint32_t kinds = 0;
  uint32_t bit = 1;
  for (const ReportKind& kind : report_kinds()) {
    if (kind.starts(trimmed)) kinds |= bit;
    bit <<= 1;
  }
  return kinds;
}

bool is_indented(std::string_view line) { return line.starts_with(' ') || line.starts_with('\t'); }

/// How many more brackets the line opens than it closes.
int nesting_change(std::string_view line) {
  int change = 0;
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (!in_string && (c == '{' || c == '[')) ++change;
    if (!in_string && (c == '}' || c == ']')) --change;
  }
  return change;
}

bool may_continue_json(std::string_view line) {
  return line.empty() || is_indented(line) || contains("{}[]\",:/-0123456789", line.substr(0, 1));
}

/// "...", "[...]" or "<snip>", which people put in place of the lines that they leave out.
bool is_omission(std::string_view trimmed) {
  if (!trimmed.empty() && contains("[(<", trimmed.substr(0, 1))) trimmed.remove_prefix(1);
  return starts_with_any(trimmed, {"...", "…", "snip]", "snip>", "snip)"});
}

/// Blanks the marks that stand for omissions, and says whether there were any.
bool blank_omissions(std::string& text) {
  constexpr std::string_view mark = "\n...\n";
  const size_t first = text.find(mark);
  for (size_t at = first; at != std::string::npos; at = text.find(mark, at)) text.replace(at + 1, 3, "   ");
  return first != std::string::npos;
}

}  // namespace

bool starts_text_report(std::string_view line) { return kinds_started_by(trim(line)) != 0; }

bool starts_json(std::string_view line) {
  line = trim(line);
  if (line.starts_with('[')) return line.size() == 1 || trim(line.substr(1)).starts_with('{');
  return line.starts_with('{');
}

void ReportSections::Text::append(std::string_view line, size_t number) {
  if (lines.size() > largest_report) return;
  // Blank lines stand in for those of other kinds, unless they would take much memory.
  constexpr size_t most_blank_lines = 100'000;
  if (number > count + 1 && number < most_blank_lines) lines.append(number - count - 1, '\n');
  lines.append(line).append("\n");
  count = number + static_cast<size_t>(std::ranges::count(line, '\n'));
}

ReportSections::ReportSections() : texts_(report_kinds().size()) {}

bool ReportSections::take(std::string_view line, size_t number) {
  if (json_depth_ > 0 && !may_continue_json(line)) end_json();
  if (json_depth_ > 0 || starts_json(line)) {
    take_json(line, number);
    return true;
  }
  const std::string_view trimmed = trim(line);
  if (const uint32_t started = kinds_started_by(trimmed); started != 0) {
    open_kinds_ = latest_kinds_ = started;
  } else if (is_omission(trimmed)) {
    line = "...";
  } else if (!trimmed.empty()) {
    open_kinds_ = kinds_continued_by(line, trimmed);
  }
  for (size_t kind = 0; (open_kinds_ >> kind) != 0; ++kind) {
    if (((open_kinds_ >> kind) & 1U) != 0) texts_[kind].append(line, number);
  }
  return open_kinds_ != 0;
}

uint32_t ReportSections::kinds_continued_by(std::string_view line, std::string_view trimmed) const {
  constexpr size_t longest_line = 200;
  uint32_t kinds = is_indented(line) && line.size() < longest_line ? open_kinds_ : 0;
  for (size_t index = 0; (latest_kinds_ >> index) != 0; ++index) {
    const ReportKind& kind = report_kinds()[index];
    const uint32_t candidates = kind.outlasts_other_lines ? latest_kinds_ : open_kinds_;
    if (const uint32_t bit = 1U << index; (candidates & bit) != 0 && kind.continues(trimmed)) kinds |= bit;
  }
  return kinds;
}

void ReportSections::take_json(std::string_view line, size_t number) {
  open_kinds_ = 0;
  if (json_depth_ == 0) json_start_ = number;
  if (json_.size() <= largest_report) json_.append(line).append("\n");
  json_depth_ += nesting_change(line);
  if (json_depth_ <= 0) end_json();
}

void ReportSections::end_json() {
  const auto kinds = report_kinds();
  const auto kind = std::ranges::find_if(kinds, [&](const ReportKind& known) { return known.claims(json_); });
  if (kind != kinds.end()) texts_[static_cast<size_t>(kind - kinds.begin())].append(json_, json_start_);
  json_.clear();
  json_depth_ = 0;
}

void ReportSections::end_section() {
  open_kinds_ = 0;
  if (json_depth_ > 0) end_json();
}

ReportsRead ReportSections::read() {
  end_section();
  ReportsRead result;
  Observations machine;
  for (size_t index = 0; index < texts_.size(); ++index) {
    const ReportKind& kind = report_kinds()[index];
    std::string& text = texts_[index].lines;
    const bool is_abridged = blank_omissions(text);
    if (text.empty() || !kind.detect(text)) continue;
    if (is_abridged) result.errors.push_back(fmt("lines were left out of {}; save all of it", kind.name));
    try {
      if (text.size() > largest_report)
        throw InputError(
            fmt("{} is larger than {} MiB, the limit for its kind", kind.name, largest_report >> 20));
      Report report = kind.read(text);
      if (report.fabric) result.fabric = std::move(report.fabric);
      for (Node& node : report.nodes) {
        if (node.name.empty()) {
          merge_report(machine, std::move(node.observed));
        } else {
          result.nodes.push_back(std::move(node));
        }
      }
    } catch (const InputError& error) {
      result.errors.emplace_back(error.what());
    }
  }
  if (!machine.empty()) result.nodes.push_back({.observed = std::move(machine)});
  return result;
}

}  // namespace muster::health
