#pragma once

#include <string>

namespace muster {

/// Hexadecimal digits from the system's entropy, fit for secrets.
std::string random_hex(size_t digits);

}  // namespace muster
