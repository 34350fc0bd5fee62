#include "health/parsers/report_merge.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "model/gpu_facts.hpp"
#include "model/tool_metrics.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

constexpr std::string_view too_brief = " says too little to show that the machine is healthy; save ";

bool is_brief_note(const Gap& gap) { return gap.check == "host.file" && contains(gap.detail, too_brief); }

bool is_more_than_brief(const Observations& observed) {
  return !observed.empty() && std::ranges::none_of(observed.gaps, [](const Gap& gap) {
    return is_brief_note(gap) && gap.reason == GapReason::failed;
  });
}

bool describes_gpus(const Observations& observed) {
  return std::ranges::any_of(observed.parts,
                             [](const Part& part) { return part.find(metric::gpu_vendor) != nullptr; });
}

void settle_brief_notes(Observations& observed, const Observations& other) {
  excuse_brief_reports(observed);
  if (describes_gpus(other)) std::erase_if(observed.gaps, is_brief_note);
}

/// One tool knows a GPU by its address, and another only as "gpu3" or by its UUID.
const Part* same_gpu(const Observations& known, const Part& gpu) {
  if (const Part* at_key = known.find(PartKind::gpu, gpu.key)) return at_key;
  for (const Part& other : known.parts) {
    const bool have_ids = !gpu.identity.empty() && !other.identity.empty();
    if (other.kind == PartKind::gpu && (have_ids ? gpu.identity == other.identity : gpu.key == other.label))
      return &other;
  }
  return nullptr;
}

void yield_to_known(const Part& known, Part& gpu) {
  const bool yields = gpu.find(metric::gpu_vendor) != nullptr && !shows_trouble(gpu);
  std::erase_if(gpu.readings, [&](const Reading& reading) {
    // Tables cut the model's name short.
    return (yields || reading.is(metric::gpu_model)) &&
           std::ranges::any_of(known.readings, [&](const Reading& old) {
             return old.is(*reading.metric) && old.peer == reading.peer;
           });
  });
}

/// CUDA's numbers need not be nvidia-smi's, so the names that were given first are kept.
void adopt_gpu_names(const Observations& known, Observations& added) {
  std::map<std::string, std::string, std::less<>> renamed;
  for (Part& gpu : added.parts) {
    const Part* const same = gpu.kind == PartKind::gpu ? same_gpu(known, gpu) : nullptr;
    if (same == nullptr) continue;
    if (!same->label.empty() && same->label != gpu.name()) renamed[gpu.name()] = same->label;
    if (!same->label.empty()) gpu.label = same->label;
    gpu.key = same->key;
    yield_to_known(*same, gpu);
  }
  for (Part& part : added.parts) {
    for (Reading& reading : part.readings) {
      if (const auto name = renamed.find(reading.peer.view()); name != renamed.end())
        reading.peer = name->second;
    }
  }
  for (Gap& gap : added.gaps) {
    if (const auto name = renamed.find(gap.component); name != renamed.end()) gap.component = name->second;
  }
}

void drop_filled_gaps(Observations& observed, const Observations& other) {
  constexpr auto fillers = std::to_array<std::pair<std::string_view, const Metric*>>({
      {check_id::gpu_ecc, &metric::ecc_uncorrected},
      {check_id::gpu_remap, &metric::remap_pending},
      {check_id::gpu_throttle, &metric::clock_reasons},
      {check_id::gpu_temperature, &metric::temperature_limit},
      {check_id::ib_ports, &metric::port_rate},
  });
  std::erase_if(observed.gaps, [&](const Gap& gap) {
    const auto* const filler =
        std::ranges::find(fillers, gap.check, [](const auto& row) { return row.first; });
    return filler != fillers.end() && gap.reason <= GapReason::unavailable &&
           std::ranges::any_of(other.parts, [&](const Part& part) {
             return part.name() == gap.component && part.find(*filler->second) != nullptr;
           });
  });
}

}  // namespace

void note_brief_report(Observations& observed, std::string_view report, std::string_view remedy) {
  observed.add_gap("host.file", GapReason::failed, fmt("{}{}`{}`", report, too_brief, remedy));
  // Beside a fault, there is no pass to warn of.
  if (std::ranges::any_of(observed.parts, shows_trouble)) excuse_brief_reports(observed);
}

void excuse_brief_reports(Observations& observed) {
  for (Gap& gap : observed.gaps) {
    if (is_brief_note(gap)) gap.reason = GapReason::unavailable;
  }
}

bool shows_trouble(const Part& gpu) {
  constexpr std::array flags{&metric::gpu_lost,     &metric::ecc_uncorrected, &metric::sram_threshold,
                             &metric::remap_failed, &metric::remap_pending,   &metric::inforom_corrupt};
  const std::string_view recovery = gpu.text(metric::gpu_recovery);
  return std::ranges::any_of(flags, [&](const Metric* flag) { return gpu.flag(*flag); }) ||
         (!recovery.empty() && recovery != "none") || gpu.find(metric::smi_errors) != nullptr ||
         (to_mask(gpu.number(metric::clock_reasons).value_or(0)) & clock_reason::any_hardware) != 0;
}

void merge_report(Observations& known, Observations added) {
  const bool known_is_more = is_more_than_brief(known);
  if (is_more_than_brief(added)) settle_brief_notes(known, added);
  if (known_is_more) settle_brief_notes(added, known);
  adopt_gpu_names(known, added);
  drop_filled_gaps(known, added);
  drop_filled_gaps(added, known);
  // One of the two may have been asked for a single GPU.
  const auto listed = std::max(std::as_const(known).host().number(metric::driver_gpus),
                               std::as_const(added).host().number(metric::driver_gpus));
  known.merge(std::move(added));
  if (!listed) return;
  std::erase_if(known.host().readings,
                [](const Reading& reading) { return reading.is(metric::driver_gpus); });
  known.host().add(metric::driver_gpus, listed);
}

}  // namespace muster::health
