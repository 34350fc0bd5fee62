// The speed and the correctness of the tensor cores, on whole numbers.

#include <algorithm>

#include "model/check_ids.hpp"
#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "probe/gpu/library_gemm.hpp"
#include "probe/gpu/tests.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::probe {
namespace {

struct GemmTiming {
  double settling;
  double timed;

  std::string method_of(const GemmLoad& load) const {
    return fmt("{}/{}s+{}s", load.method(), settling, timed);
  }
};

// A GPU finds the clock that its power limit allows in a tenth of a second. Even then the clock dips by up to
// a quarter, about once a second, so a shorter measurement would depend on how much of a dip it held.
constexpr GemmTiming full_timing{0.25, 1.25};
constexpr GemmTiming library_timing{0.1, 0.25};

/// Calls `sample` after each timed stint.
Stint time_gemm(Device& device, GemmLoad& load, GemmTiming timing, const SideTask& side_task,
                const std::function<void()>& sample) {
  constexpr double side_task_seconds = 0.2;
  StintQueue queue(device, load);
  double settled = 0;
  Stint timed;
  for (size_t stints_left = SIZE_MAX; timed.seconds < timing.timed && !interrupted();) {
    const Stint stint = queue.next(stints_left);
    if (settled < timing.settling) {
      settled += stint.seconds;
    } else {
      timed += stint;
      sample();
    }
    const auto stints_in = [&](double seconds) {
      return static_cast<size_t>(std::clamp(seconds / stint.seconds, 0.0, 64.0));
    };
    stints_left = stints_in(timing.timed - timed.seconds);
    if (!side_task.can_start()) continue;
    queue.fill(stints_in(side_task_seconds));
    side_task.run();
  }
  return timed;
}

void measure_gemm(const GpuUnderTest& gpu, CheckedGemm& own, const SideTask& side_task) {
  const auto library = library_in_place_of(own, gpu.device, gpu.request.selection);
  // Only its own kernel can name an SM, so that runs once even where the library does the work.
  if (library) own.enqueue_stint();
  GemmLoad& load = library ? static_cast<GemmLoad&>(*library) : own;
  GpuVitals last;
  std::optional<uint64_t> lasting_reasons;
  const Stint timed = time_gemm(gpu.device, load, full_timing, side_task, [&] {
    last = gpu.vitals();
    if (last.reasons) lasting_reasons = lasting_reasons.value_or(UINT64_MAX) & to_mask(*last.reasons);
  });

  Part& part = gpu.part();
  own.report(part, "gemm");
  if (library) library->report(part, "gemm");
  if (interrupted()) return;
  part.add(metric::gemm_bf16, timed.teraflops(), full_timing.method_of(load));
  part.add(metric::loaded_reasons, lasting_reasons);
  part.add(metric::loaded_temperature, last.temperature);
  part.add(metric::loaded_power, last.power);
  part.add(metric::loaded_clock, last.clock);
}

void measure_library(const GpuUnderTest& gpu, CheckedGemm& inputs, LibraryType type) {
  auto library = gpu.device.library_gemm(type);
  if (!library || interrupted()) return;
  const bool fp8 = type == LibraryType::fp8;
  if (fp8) inputs.fill(inputs.a(), inputs.b(), kernels::Encoding::whole_fp8);
  CheckedLibraryGemm gemm(gpu.device, std::move(library), inputs);
  const Stint timed = time_gemm(gpu.device, gemm, library_timing, {}, [] {});
  if (interrupted()) return;
  const Symbol method = library_timing.method_of(gemm);
  gpu.part().add(fp8 ? metric::library_fp8 : metric::library_bf16, timed.teraflops(), method);
  gemm.report_as(gpu.part(), method, fp8 ? "fp8" : "bf16");
}

/// Beside a tuned kernel the library's figures add little, so `standard` leaves them out unless they are
/// named.
bool wants_library_figures(const GpuUnderTest& gpu) {
  const Selection& selection = gpu.request.selection;
  return selection.wants(check_id::gpu_gemm_library) &&
         (!gpu.device.info().has_tuned_gemm() || gpu.request.stress == Level::deep ||
          contains(selection.only, check_id::gpu_gemm_library));
}

}  // namespace

void test_gemm(const GpuUnderTest& gpu, const SideTask& side_task) {
  CheckedGemm gemm(gpu.device, GemmData::whole, gpu.sm_to_inject_in_gemm());
  measure_gemm(gpu, gemm, side_task);
  if (!wants_library_figures(gpu)) return;
  gpu.out.doing(check_id::gpu_gemm_library, "the vendor's GEMM");
  // fp8 comes last, since it overwrites the inputs.
  for (const LibraryType type : {LibraryType::bf16, LibraryType::fp8}) measure_library(gpu, gemm, type);
}

}  // namespace muster::probe
