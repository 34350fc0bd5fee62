// What --help prints. The shell completions, the man page and docs/reference/commands.md are made from it.
#pragma once

#include "cli/command.hpp"

namespace muster::cli {

/// `path` is the command as it is typed, such as "muster nodes drain".
std::string help_text(const Command& command, const std::string& path);

/// `muster help`. It keeps a reference to the program, which may be completed afterwards.
Command help_command(const Command& program);

}  // namespace muster::cli
