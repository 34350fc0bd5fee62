// A probe, packaged to run in a child process with a deadline.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/frames.hpp"
#include "model/observations.hpp"

namespace muster {

/// A job's way of reporting. What it has sent survives a later hang or crash.
class Reporter {
 public:
  explicit Reporter(int fd) : fd_(fd) {}

  /// Sent by the next flush() or doing(), and when the job returns. For the job's main thread only.
  Observations seen;

  void flush();
  /// Flushes, and names the check and the call to blame if nothing more is heard.
  void doing(std::string_view check, std::string_view call);
  /// For any thread.
  void send(Observations observed, FrameType type = FrameType::observed);

 private:
  int fd_;
  std::mutex mutex_;
};

struct Job {
  /// Names it in messages, such as "the NVIDIA probe".
  std::string name;
  /// The check and the part that stay unknown if it hangs or crashes.
  std::string check;
  std::string component;
  double timeout = 0;
  std::function<void(Reporter&)> run;
};

using Jobs = std::vector<Job>;

/// The reason for a gap that a failed system call leaves.
GapReason gap_reason(const SystemError& error);

}  // namespace muster
