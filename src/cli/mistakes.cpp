#include "cli/mistakes.hpp"

#include <algorithm>
#include <array>

#include "cli/argument_checks.hpp"
#include "util/format.hpp"

namespace muster::cli {
namespace {

struct Synonym {
  /// What other tools call it, separated by spaces.
  std::string_view typed;
  std::string_view meant;

  bool matches(std::string_view word) const { return std::ranges::count(words(typed), word) != 0; }
};

constexpr std::array command_synonyms{
    Synonym{"cordon hold", "muster nodes drain"},
    Synonym{"undrain uncordon release", "muster nodes resume"},
    Synonym{"reboot", "muster nodes repair --reboot"},
    Synonym{"reset fix retest", "muster nodes repair"},
    Synonym{"history", "muster runs list"},
    Synonym{"health diag test", "muster check"},
    Synonym{"stress soak", "muster burn"},
    Synonym{"monitor exporter", "muster watch"},
    Synonym{"review", "muster report"},
    Synonym{"checks", "muster help checks"},
    Synonym{"version", "muster --version"},
};

/// One is suggested only to a command that has the option.
constexpr std::array option_synonyms{
    Synonym{"-w --nodelist --nodes --node --host", "--hosts"},
    Synonym{"-p", "--partition"},
    Synonym{"-n", "--namespace"},
    Synonym{"-l", "--selector"},
    Synonym{"-j --jobid --job-id", "--job"},
    Synonym{"-y --confirm", "--yes"},
    Synonym{"--k8s --kubernetes", "--kube"},
    Synonym{"--json", "--format json"},
    Synonym{"--html", "--format html"},
    Synonym{"--topology", "--from"},
    Synonym{"--from", "--topology"},
};

struct PlacedCommand {
  /// As it is typed, such as "muster nodes drain".
  std::string path;
  const Command* command;
};

/// The program first, and each level before the next.
std::vector<PlacedCommand> all_commands(const Command& program) {
  std::vector<PlacedCommand> all{{program.name, &program}};
  for (size_t i = 0; i < all.size(); ++i) {
    const PlacedCommand outer = all[i];
    for (const Command& inner : outer.command->commands)
      all.push_back({outer.path + " " + inner.name, &inner});
  }
  return all;
}

/// "; did you mean `a`, `b` or `c`?"
std::string one_of_these(Strings lines) {
  const std::string last = fmt("`{}`", lines.back());
  lines.pop_back();
  return fmt("; did you mean {}{}?", lines.empty() ? "" : fmt("`{}` or ", join(lines, "`, `")), last);
}

Strings paths_named(const std::vector<PlacedCommand>& all, std::string_view name) {
  Strings paths;
  for (const auto& [path, command] : all) {
    if (command->name == name && contains(path, " ")) paths.push_back(path);
  }
  return paths;
}

std::string command_hint(const Command& program, const std::string& path, const std::string& word) {
  const std::vector<PlacedCommand> all = all_commands(program);
  if (const Strings elsewhere = paths_named(all, word); !elsewhere.empty()) return one_of_these(elsewhere);
  for (const Synonym& synonym : command_synonyms) {
    if (synonym.matches(word)) return one_of_these({std::string(synonym.meant)});
  }
  Strings here;
  Strings anywhere;
  for (const auto& [outer, command] : all) {
    for (const Command& inner : command->commands) (outer == path ? here : anywhere).push_back(inner.name);
  }
  const auto distant = closest_choice(word, anywhere);
  if (distant && !closest_choice(word, here)) return one_of_these(paths_named(all, *distant));
  return suggestion(word, here);
}

std::string option_hint(const Command& program, const PlacedCommand& at, const std::string& name) {
  if (!at.command->run)
    return fmt("; options go after the command, and `{} --help` lists the commands", at.path);
  for (const Synonym& synonym : option_synonyms) {
    if (synonym.matches(name) && find_option(*at.command, before(synonym.meant, " ")) != nullptr)
      return fmt("; did you mean '{}'?", synonym.meant);
  }
  if (name == "--dry-run" && find_option(*at.command, "--yes") != nullptr)
    return "; without --yes it only shows what it would change";
  Strings known{"--help", "--debug"};
  for (const Option& option : at.command->options) known.emplace_back(split(option.names, ',').back());
  if (name.size() > 2 && closest_choice(name, known)) return suggestion(name, known);
  Strings owners;
  for (const auto& [path, command] : all_commands(program)) {
    if (find_option(*command, name) != nullptr) owners.push_back(fmt("`{}`", path));
  }
  if (!owners.empty()) return "; that is an option of " + join_some(owners, 4);
  return fmt("; `{} --help` lists its options", at.path);
}

/// For a word that is given to a command without positional arguments.
std::string stray_word_hint(const Command& program, const PlacedCommand& at, const std::string& word) {
  if (find_option(*at.command, "--" + word) != nullptr) return fmt("; did you mean '--{}'?", word);
  if (const Strings paths = paths_named(all_commands(program), word); !paths.empty())
    return one_of_these(paths);
  // The names of nodes, and the ids of runs, have digits.
  if (std::ranges::any_of(word, is_digit) && find_option(*at.command, "--hosts") != nullptr) {
    const bool takes_run = find_option(*at.command, "--run") != nullptr;
    return fmt("; name nodes with --hosts{}", takes_run ? ", or a run with --run" : "");
  }
  return fmt("; `{} --help` lists its options", at.path);
}

bool takes_positionals(const Command& command) {
  return std::ranges::any_of(command.options,
                             [](const Option& option) { return !option.names.starts_with('-'); });
}

}  // namespace

std::string unknown_command(const Command& program, const std::string& path, const std::string& word) {
  return fmt("`{}` has no command '{}'{}", path, printable(word, 80), command_hint(program, path, word));
}

std::string explain_mistake(const Command& program, const Strings& arguments) {
  PlacedCommand at{program.name, &program};
  for (size_t index = 0; index < arguments.size() && arguments[index] != "--"; ++index) {
    const std::string& word = arguments[index];
    const auto inner = std::ranges::find(at.command->commands, word, &Command::name);
    if (inner != at.command->commands.end()) {
      at = {at.path + " " + word, &*inner};
    } else if (word.size() > 1 && word.starts_with('-')) {
      // A short option's value may follow it without a space.
      const std::string name = word.starts_with("--") ? std::string(before(word, "=")) : word.substr(0, 2);
      const Option* option = find_option(*at.command, name);
      if (option == nullptr && !contains(Strings{"-h", "--help", "--debug"}, name))
        return fmt("`{}` has no option '{}'{}", at.path, printable(name, 80), option_hint(program, at, name));
      if (option != nullptr && name == word && !std::holds_alternative<bool*>(option->target)) ++index;
    } else if (!at.command->run) {
      return unknown_command(program, at.path, word);
    } else if (!takes_positionals(*at.command)) {
      return fmt("`{}` takes no argument such as '{}'{}", at.path, printable(word, 80),
                 stray_word_hint(program, at, word));
    }
  }
  return "";
}

}  // namespace muster::cli
