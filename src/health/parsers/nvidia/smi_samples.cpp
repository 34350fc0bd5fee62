#include "health/parsers/nvidia/smi_samples.hpp"

#include <algorithm>

#include "health/parsers/report_kind.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// Whether a value that is about to be replaced shows trouble that the later one would hide.
bool is_worse_value(std::string_view path, std::string_view kept, std::string_view later) {
  if (kept == later) return false;
  if (path.starts_with("eccerrors/") || path.starts_with("remappedrows/") ||
      path.starts_with("retiredpages/")) {
    if (leading_number(kept) > leading_number(later) || equal_ignoring_case(kept, "yes")) return true;
  }
  if (path.starts_with("clockseventreasons/") && equal_ignoring_case(kept, "active")) return true;
  return mentions_any(kept, {"gpu is lost", "reset", "reboot", "unknown error", "corrupted"});
}

std::string_view uuid_of(const SmiGpu& gpu) {
  const auto found = gpu.fields.find("gpuuuid");
  return found != gpu.fields.end() && starts_with_any(found->second, {"gpu-"})
             ? std::string_view(found->second)
             : "";
}

}  // namespace

SmiSamples::Sample* SmiSamples::find(const Sample& sample) {
  const auto found = std::ranges::find_if(gpus_, [&](const Sample& known) {
    if (!known.gpu.address.empty() && !sample.gpu.address.empty())
      return known.gpu.address == sample.gpu.address;
    if (known.number && sample.number) return known.number == sample.number;
    return !uuid_of(sample.gpu).empty() && uuid_of(known.gpu) == uuid_of(sample.gpu);
  });
  return found == gpus_.end() ? nullptr : &*found;
}

void SmiSamples::add(Sample sample, size_t row) {
  if (sample.gpu.address.empty() && !sample.number && uuid_of(sample.gpu).empty()) sample.number = row;
  Sample* const known = find(sample);
  if (known == nullptr) {
    if (gpus_.size() == most_gpus_in_a_report)
      throw InputError("it describes more than 256 GPUs; if it repeats them, ask for their `index` too");
    return gpus_.push_back(std::move(sample));
  }
  const std::string_view uuid = uuid_of(sample.gpu);
  if (!uuid.empty() && !uuid_of(known->gpu).empty() && uuid != uuid_of(known->gpu))
    throw InputError("it holds the GPUs of several machines; give each a file of its own");
  if (known->gpu.address.empty()) known->gpu.address = sample.gpu.address;
  if (!known->number) known->number = sample.number;
  if (known->errors.empty()) known->errors = std::move(sample.errors);
  for (auto& [path, value] : sample.gpu.fields) {
    std::string& kept = known->gpu.fields[path];
    if (!is_worse_value(path, kept, value)) kept = std::move(value);
  }
}

Observations SmiSamples::observations() const {
  Observations observed;
  Strings labels;
  for (const Sample& sample : gpus_) {
    const std::string& address = sample.gpu.address;
    std::string label = sample.number ? fmt("gpu{}", *sample.number) : address;
    if (label.empty()) label = uuid_of(sample.gpu);
    // Numbers move when a GPU is lost between two samples.
    if (contains(labels, label) && !address.empty()) label = address;
    labels.push_back(label);
    Part& gpu = observed.part(PartKind::gpu, address.empty() ? label : address);
    gpu.label = label;
    describe_gpu(sample.gpu, gpu);
    gpu.add_text(metric::smi_errors, join_some(sample.errors, 4));
  }
  observed.host().add(metric::driver_gpus, gpus_.size());
  return observed;
}

}  // namespace muster::health
