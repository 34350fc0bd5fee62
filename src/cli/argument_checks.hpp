// Refuses the command lines that would otherwise silently mean something else. Each refusal is an InputError.
#pragma once

#include "cli/command.hpp"

namespace muster::cli {

/// The command's option with this short or long name, or null.
const Option* find_option(const Command& command, std::string_view name);

/// Before parsing: refuses "--hosts=" and "--hosts --yes", in which the parser would take the next argument
/// for the value, and "--yes=", which it would take for yes.
void refuse_missing_values(const Command& program, const Strings& arguments);

/// While parsing: refuses a blank value, such as that of --hosts "$UNSET".
void refuse_blank_value(const Option& option, const std::string& value);

/// After parsing: declares the files that the command writes, and refuses one that it also reads.
void guard_output_files(const Command& command);

}  // namespace muster::cli
