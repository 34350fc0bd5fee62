#include "health/parsers/line_sources.hpp"

#include <algorithm>
#include <array>

#include "health/parsers/kernel/log_line.hpp"
#include "health/parsers/report_sections.hpp"
#include "util/text.hpp"

namespace muster::health {
namespace {

bool is_heading_rule(std::string_view line) {
  return line == "---------------" || line == "----------------";
}

/// Programs and drivers that put their own name before a message.
bool is_program_name(std::string_view label) {
  constexpr std::array names{"kernel", "sudo", "bash", "sh", "srun", "error", "warning", "amdgpu"};
  return std::ranges::any_of(names, [&](std::string_view name) { return label == name; });
}

/// The time that `kubectl logs --timestamps` adds, to the nanosecond.
std::string_view without_kubectl_time(std::string_view text) {
  constexpr size_t length = 30;
  const bool stamped = starts_with_iso_time(text) && text.size() >= length && text[length - 1] == 'Z';
  return stamped ? text.substr(std::min(length + 1, text.size())) : text;
}

/// "pdsh@login: gpu03: ssh exited with exit code 255" is about gpu03.
std::string_view without_parallel_shell(std::string_view line) {
  return line.starts_with("pdsh@") || line.starts_with("clush: ") ? after(line, ": ") : line;
}

constexpr std::string_view code_fence = "```";

/// Mail and Markdown quote with "> ", and in a chat the fence of a code block touches its first and last
/// lines.
std::string_view without_quoting(std::string_view line) {
  while (line.starts_with("> ") || line == ">") line.remove_prefix(std::min<size_t>(2, line.size()));
  if (line.starts_with(code_fence)) {
    // A fence alone, or with the name of a language, parts two reports.
    if (std::ranges::all_of(line.substr(code_fence.size()), is_letter)) return code_fence;
    line.remove_prefix(code_fence.size());
  }
  if (line.ends_with(code_fence)) line.remove_suffix(code_fence.size());
  return line;
}

}  // namespace

LineSources::LineSources(std::string_view head)
    : starts_with_rule_(is_heading_rule(before(trim(head), "\n"))) {
  size_t lines = 0;
  size_t labelled = 0;
  for (const std::string_view pasted : split(head.substr(0, 1 << 17), '\n')) {
    const std::string_view line = without_quoting(pasted);
    if (trim(line).empty()) continue;
    std::string_view rest = without_parallel_shell(line);
    const LinePrefix prefix = take_prefix(rest);
    ++lines;
    if (is_label(prefix, line, rest) || prefix.is_plausible()) ++labelled;
  }
  mostly_labelled_ = !labels_.empty() && 2 * labelled > lines;
}

bool LineSources::is_label(const LinePrefix& prefix, std::string_view line, std::string_view rest) {
  using Kind = LinePrefix::Kind;
  if (prefix.kind != Kind::host && prefix.kind != Kind::task) return prefix.kind != Kind::none;
  if (labels_.contains(prefix.label) || (mostly_labelled_ && prefix.is_plausible())) return true;
  const bool has_digit = std::ranges::any_of(prefix.label, is_digit);
  if (!has_digit && prefix.label != lower(prefix.label)) return false;
  if (is_program_name(prefix.label) || reads_like_the_kernel(line)) return false;
  const bool recognised = parse_log_line(rest).recognised || reads_like_the_kernel(rest) ||
                          starts_text_report(rest) || (has_digit && starts_json(rest)) ||
                          rest.starts_with("ssh: ") || rest.starts_with("dmesg: ");
  if (recognised) labels_.emplace(prefix.label);
  return recognised;
}

bool LineSources::take_heading(std::string_view line) {
  const Heading previous = std::exchange(heading_state_, Heading::none);
  if (is_heading_rule(line)) {
    if (previous != Heading::after_name) heading_state_ = Heading::after_first_rule;
    return true;
  }
  if (previous != Heading::after_first_rule) return false;
  const std::string_view name = before(line, " (");
  const bool is_name = !name.empty() && name.size() < 4096 && is_made_of(name, "-._[],");
  if (!is_name || (!starts_with_rule_ && std::ranges::none_of(name, is_digit))) return false;
  heading_ = name;
  heading_state_ = Heading::after_name;
  return true;
}

SourcedLine LineSources::split_off(std::string_view line) {
  using Kind = LinePrefix::Kind;
  line = without_quoting(line);
  if (take_heading(line)) return {heading_, true, ""};
  std::string_view rest = without_parallel_shell(line);
  const LinePrefix prefix = take_prefix(rest);
  if (!is_label(prefix, line, rest)) return {heading_, true, line};
  if (prefix.kind == Kind::pod) return {prefix.machine, false, without_kubectl_time(rest)};
  if (prefix.kind == Kind::host || prefix.kind == Kind::ray_worker)
    return {prefix.machine, prefix.kind == Kind::host, rest};
  task_name_ = "task";
  task_name_ += prefix.kind == Kind::task ? prefix.label : before(after(prefix.label, ","), "]");
  return {task_name_, false, rest};
}

}  // namespace muster::health
