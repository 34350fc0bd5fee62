// A fake for libnvidia-nscq: four NVSwitches with 64 ports each, of which 36 lead to GPUs. No package in
// Debian or PyPI holds nscq.h, so these declarations follow the copy in DCGM's source.
//   N.switch_port_in_error  that port of switch N is in the error state
//   nscq_session_create     the status of that call

#include <cstdint>
#include <cstring>

#include "scenario.hpp"

// NOLINTBEGIN(misc-use-internal-linkage): exported functions take these.
struct Uuid {
  std::array<uint8_t, 16> bytes;
};
struct SessionResult {
  int8_t rc;
  void* session;
};
// NOLINTEND(misc-use-internal-linkage)

extern "C" SessionResult nscq_session_create(uint32_t flags) {
  constexpr uint32_t mount_devices = 1;
  static int session;
  return {static_cast<int8_t>(scenario::misbehave(-1, __func__)),
          flags == mount_devices ? &session : nullptr};
}

extern "C" int8_t nscq_uuid_to_label(const Uuid* uuid, char* label, uint32_t /*flags*/) {
  std::snprintf(label, 64, "SWX-%d", uuid->bytes[0]);
  return 0;
}

extern "C" int8_t nscq_session_path_observe(void* session, const char* path, void (*callback)(), void* data,
                                            uint32_t /*flags*/) {
  enum State : int8_t { off = 0, active = 2, error = 3 };
  if (session == nullptr || std::strcmp(path, "/{nvswitch}/nvlink/{port}/status/link") != 0) return -1;
  static const std::array<Uuid, 4> switches{{{{0}}, {{1}}, {{2}}, {{3}}}};
  const auto report = reinterpret_cast<void (*)(const Uuid*, uint32_t, int8_t, int8_t, void*)>(callback);
  for (const Uuid& uuid : switches) {
    for (uint32_t port = 0; port < 64; ++port) {
      const State usual = port < 36 ? active : off;
      report(&uuid, port, 0,
             port == scenario::number(uuid.bytes[0], "switch_port_in_error", -1) ? error : usual, data);
    }
  }
  return 0;
}
