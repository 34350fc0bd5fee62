#include <CLI/CLI.hpp>

#include "cli/argument_checks.hpp"
#include "cli/command.hpp"
#include "cli/help.hpp"
#include "cli/mistakes.hpp"
#include "util/console.hpp"

namespace muster::cli {
namespace {

/// Not the parser's own list option, which takes "[a,b]" apart and swallows the arguments that follow.
CLI::Option* add_typed_option(CLI::App& app, const Option& option, const TypedValue& typed) {
  const auto store_all = [&option, store = typed.store](const CLI::results_t& values) {
    for (const std::string& value : values) store(before(option.names, ","), value);
    return true;
  };
  CLI::Option* added = app.add_option(option.names, store_all);
  if (typed.repeats) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (typed.repeats && !option.names.starts_with('-')) added->expected(-1);
  return added;
}

TypedValue typed_value_of(const Option& option) {
  if (auto* const* list = std::get_if<Strings*>(&option.target))
    return {[list = *list](std::string_view /*option*/, const std::string& text) { list->push_back(text); },
            true};
  if (auto* const* field = std::get_if<std::string*>(&option.target))
    return {[field = *field](std::string_view /*option*/, const std::string& text) { *field = text; }};
  return std::get<TypedValue>(option.target);
}

void add_option(CLI::App& app, const Option& option) {
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag(option.names, **flag);
    return;
  }
  CLI::Option* added = add_typed_option(app, option, typed_value_of(option));
  added->type_name(option.value)->required(option.required);
  added->each([&option](const std::string& value) { refuse_blank_value(option, value); });
}

void describe(CLI::App& app, const Command& command, const Strings& arguments, const Command*& chosen) {
  for (const Option& option : command.options) add_option(app, option);
  app.add_flag_callback("--debug", enable_debug_log);
  app.formatter_fn([&command](const CLI::App* /*app*/, const std::string& path, CLI::AppFormatMode /*mode*/) {
    return help_text(command, path);
  });
  for (const Command& inner : command.commands) {
    CLI::App* const added = app.add_subcommand(inner.name);
    // Describing every command would take several milliseconds of each start.
    if (contains(arguments, inner.name)) describe(*added, inner, arguments, chosen);
  }
  app.require_subcommand(command.run ? 0 : 1, command.commands.empty() ? 0 : 1);
  if (command.run) app.callback([&] { chosen = &command; });
}

}  // namespace

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int dispatch(const Command& program, int count, char** values) {
  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", "muster " MUSTER_VERSION);
  const Command* chosen = nullptr;
  const Strings arguments(values + 1, values + count);
  describe(app, program, arguments, chosen);
  refuse_missing_values(program, arguments);
  try {
    app.parse(count, values);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string mistake = explain_mistake(program, arguments);
    if (mistake.empty() && std::string_view(error.what()) == "A subcommand is required") {
      tell(app.help());
    } else {
      notice(mistake.empty() ? printable(error.what()) + "; see --help" : mistake);
    }
    return 2;
  }
  guard_output_files(*chosen);
  return chosen->run();
}

}  // namespace muster::cli
