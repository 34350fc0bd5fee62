// Says what was probably meant by a command line that the parser refused.
#pragma once

#include "cli/command.hpp"

namespace muster::cli {

/// The error for a word that is no command of `path`, such as "muster nodes".
std::string unknown_command(const Command& program, const std::string& path, const std::string& word);

/// The error for the first argument that is no command or option where it stands; empty if there is none.
std::string explain_mistake(const Command& program, const Strings& arguments);

}  // namespace muster::cli
