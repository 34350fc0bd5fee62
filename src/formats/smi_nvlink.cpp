// nvidia-smi nvlink -s.

#include "base/error.hpp"
#include "base/format.hpp"
#include "formats/readers.hpp"
#include "model/metrics.hpp"

namespace muster {
namespace {

/// The index in "GPU 3: Tesla V100 (UUID: GPU-...)".
std::optional<double> nvlink_heading(std::string_view line) {
  return line.starts_with("GPU ") && contains(line, "(UUID: ") ? leading_number(line.substr(4))
                                                               : std::nullopt;
}

}  // namespace

bool is_nvlink_status(std::string_view head) {
  return contains(head, "(UUID: GPU-") &&
         (contains(head, "Link 0: ") || contains(head, "all links are inactive"));
}

Observations read_nvlink_status(std::string_view text) {
  struct Links {
    Part* gpu;
    double up = 0;
    Strings down;
    bool all_down = false;
  };
  Observations observed;
  std::vector<Links> gpus;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (const auto index = nvlink_heading(line)) {
      if (gpus.size() >= 256) throw InputError("it describes more than 256 GPUs");
      Part& gpu = observed.part(PartKind::gpu, fmt("gpu{}", *index));
      gpu.identity = printable(before(after(line, "(UUID: "), ")"));
      gpu.add(metric::gpu_shown, 1);
      gpu.add_text(metric::gpu_model, printable(before(after(line, ":"), "(UUID")));
      gpus.push_back({&gpu});
    } else if (!gpus.empty() && line.starts_with("Link ")) {
      if (!line.ends_with("GB/s") && !line.ends_with("<inactive>")) {
        throw InputError(
            fmt("it is truncated, or is not from `nvidia-smi nvlink -s`: '{}'", printable(line, 80)));
      }
      if (line.ends_with("GB/s")) ++gpus.back().up;
      if (line.ends_with("<inactive>")) gpus.back().down.push_back(printable(before(line.substr(5), ":")));
    } else if (!gpus.empty() && contains(line, "all links are inactive")) {
      gpus.back().all_down = true;
    }
  }
  if (gpus.empty()) throw InputError("it is not from `nvidia-smi nvlink -s`");
  const auto listed = [](const Links& links) { return links.up + static_cast<double>(links.down.size()); };
  if (!gpus.back().all_down && listed(gpus.back()) < listed(gpus.front())) {
    throw InputError("it is truncated: its last GPU lists fewer links than its first");
  }
  for (const Links& links : gpus) {
    links.gpu->add(metric::nvlinks_up, links.up);
    links.gpu->add_text(metric::nvlinks_down, join(links.down, ", "));
  }
  return observed;
}

}  // namespace muster
