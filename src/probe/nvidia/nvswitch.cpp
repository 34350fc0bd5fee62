// The NVSwitches' own view of their links, through NVIDIA's NSCQ library. The declarations follow nscq.h.

#include <array>
#include <map>

#include "model/metrics.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {
namespace {

namespace nscq {
/// Below zero is an error, and above it a warning.
using Status = int8_t;
struct Session {
  Status status;
  void* handle;
};
constexpr uint32_t mount_devices = 1;
constexpr int8_t link_active = 2;
constexpr int8_t link_error = 3;
constexpr int8_t link_asleep = 4;
}  // namespace nscq

struct SwitchLinks {
  double up = 0;
  Strings failed;
};
/// By the switch's UUID, which lasts as long as the session.
using LinksBySwitch = std::map<const void*, SwitchLinks>;

void note_switch_link(const void* uuid, uint8_t port, nscq::Status status, int8_t state,
                      LinksBySwitch* found) {
  if (status < 0 || uuid == nullptr) return;
  SwitchLinks& links = (*found)[uuid];
  if (state == nscq::link_active || state == nscq::link_asleep) ++links.up;
  if (state == nscq::link_error) links.failed.push_back(std::to_string(port));
}

void read_nvswitches(Reporter& out) {
  // The GPUs' ends of these links are checked in any case, so it is no blind spot to go without.
  const auto give_up = [&](const std::string& why) {
    out.seen.add_gap(check_id::nvlink_switches, GapReason::unsupported,
                     "the links were seen only from the GPUs, since " + why);
  };
  const SharedLibrary library({"libnvidia-nscq.so.2"});
  const auto create = reinterpret_cast<nscq::Session (*)(uint32_t)>(library.find("nscq_session_create"));
  const auto observe =
      reinterpret_cast<nscq::Status (*)(void*, const char*, decltype(&note_switch_link), void*, uint32_t)>(
          library.find("nscq_session_path_observe"));
  const auto name_it =
      reinterpret_cast<nscq::Status (*)(const void*, void*, uint32_t)>(library.find("nscq_uuid_to_label"));
  if (create == nullptr || observe == nullptr || name_it == nullptr)
    return give_up("libnvidia-nscq is not installed");

  out.doing(check_id::nvlink_switches, "NSCQ");
  const nscq::Session session = create(nscq::mount_devices);
  nscq::Status status = session.status;
  LinksBySwitch found;
  if (status >= 0)
    status = observe(session.handle, "/{nvswitch}/nvlink/{port}/status/link", note_switch_link, &found, 0);
  if (found.empty())
    return give_up(
        fmt("NSCQ showed no switch (status {:d}); it needs root, and the driver's own version", status));
  for (const auto& [uuid, links] : found) {
    std::array<char, 65> label{};
    name_it(uuid, label.data(), 0);
    const std::string name = printable(label.data());
    out.seen.host().add(metric::nvswitch_links_up, links.up, {}, name);
    out.seen.host().add_text(metric::nvswitch_links_failed, join(links.failed, ", "), name);
  }
}

}  // namespace

ProbeJobs nvswitch_jobs(const Machine& machine) {
  if (!machine.request.selection.wants(check_id::nvlink_switches) || !machine.live ||
      machine.at("/proc/driver/nvidia-nvswitch/devices").children().empty())
    return {};
  return {{"the NVSwitch probe", check_id::nvlink_switches, "", machine.request.timeout, read_nvswitches}};
}

}  // namespace muster::probe
