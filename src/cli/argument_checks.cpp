#include "cli/argument_checks.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/overwrite_guard.hpp"

namespace muster::cli {
namespace {

std::string long_name(const Option& option) { return std::string(split(option.names, ',').back()); }

[[noreturn]] void refuse_empty(const Option& option) {
  throw InputError(
      fmt("{} is empty; give it a value{}", long_name(option), option.required ? "" : ", or leave it out"));
}

Strings values_of(const Option& option) {
  if (auto* const* list = std::get_if<Strings*>(&option.target)) return **list;
  auto* const* text = std::get_if<std::string*>(&option.target);
  if (text == nullptr || (*text)->empty()) return {};
  return {**text};
}

bool names_a_file(const Option& option) {
  return option.value == "FILE" || contains(Strings{"FILE", "MODEL", "IMAGE"}, option.names);
}

bool names_an_output(const Option& option) {
  return contains(Strings{"--output", "--csv"}, long_name(option));
}

}  // namespace

const Option* find_option(const Command& command, std::string_view name) {
  if (!name.starts_with('-')) return nullptr;
  for (const Option& option : command.options) {
    if (std::ranges::count(split(option.names, ','), name) != 0) return &option;
  }
  return nullptr;
}

void refuse_missing_values(const Command& program, const Strings& arguments) {
  const Command* command = &program;
  for (size_t index = 0; index < arguments.size() && arguments[index] != "--"; ++index) {
    const std::string& argument = arguments[index];
    const auto inner = std::ranges::find(command->commands, argument, &Command::name);
    if (inner != command->commands.end()) command = &*inner;
    const Option* option = find_option(*command, before(argument, "="));
    if (option == nullptr) continue;
    if (contains(argument, "=")) {
      if (after(argument, "=").empty()) refuse_empty(*option);
      continue;
    }
    if (std::holds_alternative<bool*>(option->target)) continue;
    if (++index == arguments.size())
      throw InputError(fmt("{0} needs a value, as in {0} {1}", long_name(*option), option->value));
    if (find_option(*command, before(arguments[index], "=")) != nullptr) {
      throw InputError(fmt("{0} has no value, since {1} is an option; if that is its value, write {0}={1}",
                           long_name(*option), printable(arguments[index], 80)));
    }
  }
}

void refuse_blank_value(const Option& option, const std::string& value) {
  // A comma is what remains of "$FIRST,$SECOND".
  const bool blank = value.find_first_not_of(", \t\r\n") == std::string::npos;
  if (blank && option.blank == Option::Blank::refused) refuse_empty(option);
  if (value.empty() && option.blank != Option::Blank::empty_allowed) refuse_empty(option);
}

void guard_output_files(const Command& command) {
  Strings inputs;
  for (const Option& option : command.options) {
    if (!names_a_file(option)) continue;
    for (const std::string& path : values_of(option)) {
      if (names_an_output(option)) {
        declare_output(long_name(option), path);
      } else {
        inputs.push_back(path);
      }
    }
  }
  // Files that no argument names, such as those in a folder, are noted when they are opened.
  for (const std::string& path : inputs) note_input(path);
  refuse_to_overwrite_inputs();
}

}  // namespace muster::cli
