#include "cli/help.hpp"

#include <algorithm>
#include <array>

#include "cli/mistakes.hpp"
#include "health/rules/checks.hpp"
#include "mcp/manual.hpp"
#include "util/destination.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/table.hpp"

namespace muster::cli {
namespace {

constexpr size_t help_column = 28;
constexpr size_t help_width = 100;

enum class HelpGroup : uint8_t { arguments, what, where, output };
constexpr std::array help_headings{"Arguments", "What to do", "Where", "Output"};

/// An option's name has one meaning in all commands, so it decides the group.
HelpGroup help_group_of(const Option& option) {
  constexpr std::string_view where =
      "--account --all --config --fanout --here --hostfile --hosts --identity --image --jump --jump-identity "
      "--known-hosts --kube --login --namespace --partition --qos --queue --reservation --root --sbatch "
      "--selector --slurm --ssh --ssh-config --volume";
  constexpr std::string_view output = "--csv --emit --format --into --output --results --verbose";
  const std::string_view name = split(option.names, ',').back();
  if (!name.starts_with('-')) return HelpGroup::arguments;
  if (std::ranges::count(words(where), name) != 0) return HelpGroup::where;
  return std::ranges::count(words(output), name) != 0 ? HelpGroup::output : HelpGroup::what;
}

/// The term, and its description wrapped in a column beside it.
std::string help_entry(std::string_view term, std::string_view description) {
  std::string text;
  std::string line = fmt("  {} ", term);
  for (const std::string_view word : words(description)) {
    const bool term_is_too_wide = text.empty() && line.ends_with(' ') && line.size() >= help_column;
    if (term_is_too_wide || line.size() + word.size() >= help_width) {
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
      line.clear();
    }
    line.resize(std::max(line.size() + 1, help_column), ' ');
    line += word;
  }
  return text + line + "\n";
}

std::string option_term(const Option& option) {
  return option.value.empty() ? option.names : fmt("{} {}", option.names, option.value);
}

std::string usage_line(const Command& command, const std::string& path) {
  if (!command.run) return path + " COMMAND [OPTIONS]";
  std::string line = path + " [OPTIONS]";
  for (const Option& option : command.options) {
    const bool is_argument = help_group_of(option) == HelpGroup::arguments;
    if (!is_argument && !option.required) continue;
    const auto* typed = std::get_if<TypedValue>(&option.target);
    const bool repeats = typed != nullptr ? typed->repeats : std::holds_alternative<Strings*>(option.target);
    const std::string term =
        fmt("{}{}", split(option_term(option), ',').back(), is_argument && repeats ? "..." : "");
    line += option.required ? " " + term : fmt(" [{}]", term);
  }
  return line;
}

std::string option_groups(const Command& command, bool is_program) {
  std::array<std::string, help_headings.size()> groups;
  for (const Option& option : command.options) {
    groups.at(static_cast<size_t>(help_group_of(option))) +=
        help_entry(option_term(option), option.help + (option.required ? " (required)" : ""));
  }
  groups.back() += help_entry("--debug", "Print each external command, its duration and its exit status");
  if (is_program) groups.back() += help_entry("--version", "Print the version");
  groups.back() += help_entry("-h,--help", "Print this help");
  std::string text;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!groups.at(i).empty()) text += fmt("\n{}:\n{}", help_headings.at(i), groups.at(i));
  }
  return text;
}

std::string check_list() {
  std::vector<Strings> rows{{"check", "level", "loads GPUs", "a pass means"}};
  for (const health::Check& check : health::all_checks()) {
    rows.push_back(
        {std::string(check.name), check.rule == nullptr ? "any" : std::string(name_of(check.level)),
         check.has(health::CheckTrait::stresses_gpus) ? "yes" : "no", std::string(check.when_sound)});
  }
  std::vector<Strings> others{{"check", "made by", "what it looks at"}};
  for (const health::CommandCheck& check : health::all_command_checks())
    others.push_back({std::string(check.name), std::string(check.commands), std::string(check.subject)});
  return join(align(rows), "\n") + "\n\n" + join(align(others), "\n") + "\n";
}

/// The page of the manual with this file name, less ".md"; empty if there is none.
std::string_view page_named(std::string_view name) {
  for (const EmbeddedFile& page : mcp::manual_files()) {
    if (before(base_name(page.name), ".") == name) return page.content;
  }
  return {};
}

struct HelpArguments {
  const Command* program = nullptr;
  Strings topic;

  Options options() {
    return {{"TOPIC", "",
             "A command, such as 'nodes drain'; 'checks', for the list of checks; or a page of the manual, "
             "such as 'unknown' or 'glossary'. 'README' lists the pages",
             &topic}};
  }

  std::string text() const {
    if (topic == Strings{"checks"}) return check_list();
    const bool may_be_a_page =
        topic.size() == 1 && std::ranges::count(program->commands, topic[0], &Command::name) == 0;
    if (may_be_a_page && !page_named(topic[0]).empty()) return std::string(page_named(topic[0]));
    const Command* command = program;
    std::string path = program->name;
    for (const std::string& name : topic) {
      const auto inner = std::ranges::find(command->commands, name, &Command::name);
      if (inner == command->commands.end()) throw InputError(unknown_command(*program, path, name));
      command = &*inner;
      path += " " + name;
    }
    return help_text(*command, path);
  }

  int run() const {
    print_result([help = text()](Output& out) { out << help; });
    return 0;
  }
};

}  // namespace

std::string help_text(const Command& command, const std::string& path) {
  const bool is_program = !contains(path, " ");
  std::string text = fmt("{}\n\nUsage: {}\n", command.summary, usage_line(command, path));
  if (!command.commands.empty()) text += "\nSubcommands:\n";
  for (const Command& inner : command.commands) text += help_entry(inner.name, inner.summary);
  text += option_groups(command, is_program);
  text += fmt("\nExamples:\n  {}\n", join(command.examples, "\n  "));
  if (is_program) {
    text +=
        "\nExit codes: 0 fit, 1 a fault was found or the work failed, 2 bad usage or input, 3 could not "
        "tell.\n"
        "New to muster? Read `muster help first-steps`.\n";
  }
  return text;
}

Command help_command(const Command& program) {
  return make_command<HelpArguments>(
      "help", "Show a command's help, the list of checks, or a page of the manual",
      {"muster help nodes drain", "muster help checks", "muster help unknown"}, {.program = &program});
}

}  // namespace muster::cli
