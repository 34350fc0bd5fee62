#include "node/job.hpp"

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "model/records.hpp"

namespace muster {

void Reporter::flush() {
  if (!seen.empty()) send(std::exchange(seen, {}));
}

void Reporter::doing(std::string_view check, std::string_view call) {
  flush();
  const std::scoped_lock lock(mutex_);
  write_all(fd_, encode_frames(any_node, FrameType::beat, fmt("{} {}", check, printable(call))));
}

void Reporter::send(Observations observed, FrameType type) {
  const double now = wall_seconds();
  for (Part& part : observed.parts) {
    for (Reading& reading : part.readings) reading.time = now;
  }
  const std::scoped_lock lock(mutex_);
  write_all(fd_, encode_frames(any_node, type, encode(observed)));
}

GapReason gap_reason(const SystemError& error) {
  if (error.absent()) return GapReason::unsupported;
  return error.denied() ? GapReason::denied : GapReason::failed;
}

}  // namespace muster
