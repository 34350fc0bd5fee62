#include "node/gpu/stress.hpp"

#include <sys/mman.h>

#include <future>

#include "base/format.hpp"
#include "base/interrupt.hpp"
#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "node/gpu/tests.hpp"
#include "node/nvidia/cuda.hpp"

namespace muster {
namespace {

/// More than a desktop or an idle driver takes. Memory is the only sign of a process in another container.
constexpr double idle_mebibytes = 1024;

NvmlGpu open_monitor(const Nvml& nvml, const GpuChoice& choice) {
  Nvml::Handle handle = nullptr;
  int status = nvml.init();
  if (status == Nvml::success)
    status = nvml.call("nvmlDeviceGetHandleByPciBusId_v2", choice.key.c_str(), &handle);
  if (status != Nvml::success) throw GpuError("NVML: " + nvml.describe(status), GapReason::failed);
  return {nvml, handle};
}

/// Who holds the GPU, or "". Utilisation is no sign: it lingers after a job has ended.
std::string holder_of(NvmlGpu& monitor) {
  if (const auto processes = monitor.processes(); !processes.empty()) return describe_processes(processes);
  const auto memory = monitor.memory();
  if (!memory || memory->used_mebibytes <= idle_mebibytes) return "";
  return fmt("a process that cannot be seen from here ({} GiB)", figure(memory->used_mebibytes / 1024));
}

void report_error(const GpuError& error, std::string_view check, const GpuChoice& choice,
                  Observations& seen) {
  if (error.hardware_fault) {
    seen.part(PartKind::gpu, choice.key).add_text(metric::test_fault, error.what(), check);
  } else {
    seen.add_gap(check, error.reason, error.what(), choice.label);
  }
}

void run_tests(const GpuUnderTest& gpu, const Fd& turn, std::string_view& check) {
  const Level level = gpu.request.stress;
  const auto run = [&](std::string_view name, std::string_view what, bool applies, const auto& test) {
    if (!applies || !gpu.request.selection.wants(name)) return;
    check = name;
    if (!interrupted()) {
      gpu.out.doing(name, what);
      test(gpu);
    }
    if (interrupted()) throw GpuError("the tests were interrupted", GapReason::interrupted);
  };
  const bool standard = level != Level::burn;
  run("gpu.memory", "the memory test", standard, test_memory);
  run("gpu.bandwidth", "a copy in memory", standard, test_memory_bandwidth);
  run("gpu.bandwidth", "a copy to or from the host", standard,
      [&](const auto& it) { test_host_bandwidth(it, turn); });
  run("gpu.gemm", "the GEMM", standard, test_gemm);
  run("gpu.burn", "the burn", level >= Level::burn, burn);
}

void stress_gpu(const Request& request, const GpuChoice& choice, const Fd& turn, Reporter& out) {
  catch_interrupts();
  std::string_view check = "gpu.stress";
  try {
    out.doing(check, "NVML");
    const Nvml nvml;
    NvmlGpu monitor = open_monitor(nvml, choice);
    // Asked at the last moment, since a job may have started since the survey.
    if (const std::string holder = holder_of(monitor); !holder.empty() && !request.force) {
      throw GpuError(fmt("not tested: in use by {}", holder), GapReason::busy);
    }
    out.doing(check, "starting CUDA");
    show_cuda_only({choice.uuid});
    const auto device = open_cuda_device(choice.key);
    const auto link_speed = [&] {
      return pcie_speed_of(monitor.number("nvmlDeviceGetCurrPcieLinkGeneration"));
    };
    run_tests({request, choice.key, choice.label, *device, [&] { return monitor.vitals(); },
               monitor.slowdown_temperature(), monitor.memory_limit_temperature(), link_speed, out},
              turn, check);
  } catch (const GpuError& error) {
    report_error(error, check, choice, out.seen);
  }
}

void stress_links(const Request& request, std::vector<GpuChoice> choices, Reporter& out) {
  out.doing("nvlink.bandwidth", "starting CUDA");
  // A GPU that is busy or cannot start has been reported by its own job.
  const Nvml nvml;
  std::erase_if(choices, [&](const GpuChoice& choice) {
    try {
      NvmlGpu monitor = open_monitor(nvml, choice);
      return !request.force && !holder_of(monitor).empty();
    } catch (const GpuError&) {
      return true;
    }
  });
  if (choices.size() < 2) return;
  Strings uuids;
  for (const GpuChoice& choice : choices) uuids.push_back(choice.uuid);
  show_cuda_only(uuids);

  std::vector<std::future<std::unique_ptr<Device>>> opening;
  for (const GpuChoice& choice : choices)
    opening.push_back(std::async(std::launch::async, open_cuda_device, choice.key));
  std::vector<PeerGpu> gpus;
  Strings problems;
  for (size_t i = 0; i < choices.size(); ++i) {
    try {
      gpus.push_back({choices[i].key, choices[i].label, opening[i].get()});
    } catch (const GpuError& error) {
      problems.push_back(fmt("{} took no part: {}", choices[i].label, error.what()));
    }
  }
  if (!problems.empty()) out.seen.add_gap("nvlink.bandwidth", GapReason::unsupported, join_some(problems, 1));
  test_peer_bandwidth(gpus, out);
}

}  // namespace

Fd make_turn() { return Fd(memfd_create("muster-turn", MFD_CLOEXEC)); }

Jobs gpu_jobs(const Request& request, const Fd& turn) {
  Jobs jobs;
  for (const GpuChoice& choice : request.gpus) {
    jobs.push_back({"the test of " + choice.label, "gpu.stress", choice.label, request.gpu_timeout(),
                    [&](Reporter& out) { stress_gpu(request, choice, turn, out); }});
  }
  return jobs;
}

Jobs peer_jobs(const Request& request, const Strings& unfinished) {
  std::vector<GpuChoice> choices = request.gpus;
  std::erase_if(choices, [&](const GpuChoice& choice) { return contains(unfinished, choice.label); });
  if (choices.size() < 2 || request.stress == Level::burn || !request.selection.wants("nvlink.bandwidth"))
    return {};
  return {{"the test of the links between GPUs", "nvlink.bandwidth", "",
           request.gpu_timeout() - request.burn_seconds,
           [&request, choices](Reporter& out) { stress_links(request, choices, out); }}};
}

}  // namespace muster
