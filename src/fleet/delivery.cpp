#include "fleet/delivery.hpp"

#include <sys/utsname.h>

#include "base/files.hpp"
#include "base/format.hpp"
#include "fleet/transport.hpp"

namespace muster {
namespace {

void append_base64_lines(std::string& out, std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr size_t bytes_per_line = 720;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i)
      group |= uint32_t{static_cast<unsigned char>(bytes[at + i])} << (16 - (8 * i));
    for (size_t i = 0; i < 4; ++i) out += i <= count ? digits[group >> (18 - (6 * i)) & 63] : '=';
    if ((at + 3) % bytes_per_line == 0 || at + 3 >= bytes.size()) out += '\n';
  }
}

}  // namespace

Delivery::Probe& Delivery::probe_for(const std::string& architecture) {
  const auto [found, fresh] = probes_.try_emplace(architecture);
  Probe& probe = found->second;
  if (!fresh || (architecture != "x86_64" && architecture != "aarch64")) return probe;
  // The portable one needs only glibc 2.28; the one built with muster needs this machine's.
  constexpr size_t largest = size_t{256} << 20;
  auto content = read_file((program_folder() / ("muster-probe-" + architecture)).str(), largest);
  if (utsname system{}; !content && uname(&system) == 0 && architecture == system.machine) {
    content = read_file((program_folder() / "muster-probe").str(), largest);
  }
  if (!content) return probe;
  probe.name = fmt("probe-{:016x}-{}", std::hash<std::string>()(*content), content->size());
  probe.content = std::move(*content);
  return probe;
}

std::string Delivery::script(bool shared) {
  return fmt("{}start_probe \"{}\" {} {} {}; exit\n", embedded_content(fleet_files(), "bootstrap.sh"),
             shared ? "$SLURMD_NODENAME" : "*", Transport::probe_patience, probe_for("x86_64").name,
             probe_for("aarch64").name);
}

const std::string& Delivery::parcel(const std::string& architecture) {
  Probe& probe = probe_for(architecture);
  if (probe.parcel.empty() && !probe.content.empty()) {
    probe.parcel = fmt("@begin {}\n", architecture);
    append_base64_lines(probe.parcel, probe.content);
    // BusyBox's sed reads a line ahead.
    probe.parcel += "@end\n\n";
  }
  return probe.parcel;
}

}  // namespace muster
