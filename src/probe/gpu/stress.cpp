#include "probe/gpu/stress.hpp"

#include <future>
#include <map>

#include "model/gpu_units.hpp"
#include "probe/gpu/tests.hpp"
#include "probe/gpu/vendor.hpp"
#include "probe/network/traffic.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::probe {
namespace {

void report_error(const GpuError& error, std::string_view check, const GpuChoice& choice, Level level,
                  Observations& seen) {
  if (error.hardware_fault) {
    seen.part(PartKind::gpu, choice.key).add_text(metric::test_fault, error.what(), check);
  } else {
    // A burn is asked for by name, so one that could not start must not end in a pass.
    const bool wanted = level >= Level::burn && error.reason == GapReason::unavailable;
    seen.add_gap(check, wanted ? GapReason::failed : error.reason, error.what(), choice.label);
  }
}

bool tests_units(const CheckRequest& request) {
  return request.stress == Level::burn ? burn_tests_units(request.selection)
                                       : request.selection.wants(check_id::gpu_units);
}

void run_tests(const GpuUnderTest& gpu, std::string_view& check) {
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
  run(check_id::gpu_bandwidth, "a copy in memory", standard, test_memory_bandwidth);
  run(check_id::gpu_units, "the tests of its units", standard, test_units);
  bool copied = !standard || !gpu.request.selection.wants(check_id::gpu_bandwidth);
  const auto copy_with_host = [&] {
    run(check_id::gpu_bandwidth, "a copy to or from the host", !std::exchange(copied, true),
        test_host_bandwidth);
  };
  // The copy engines work beside the SMs, so the copies take no time of their own.
  const SideTask copies{.can_start = [&] { return !copied && gpu.commons.try_turn(); },
                        .run =
                            [&] {
                              gpu.device.use_queue(Queue::side);
                              copy_with_host();
                              gpu.device.use_queue(Queue::main);
                              check = check_id::gpu_gemm;
                              gpu.out.doing(check, "the GEMM");
                            }};
  run(check_id::gpu_gemm, "the GEMM", standard, [&](const auto& it) { test_gemm(it, copies); });
  copy_with_host();
  run(check_id::ib_gpudirect, "RDMA from its memory", standard, test_gpudirect);
  // The driver wipes memory that is given back, and the next allocation would wait for that.
  run(check_id::gpu_memory, "the memory test", standard, test_memory);
  run(check_id::gpu_burn, "the burn", level >= Level::burn, burn);
}

void stress_gpu(const CheckRequest& request, const GpuChoice& choice, const GpuCommons& commons,
                Reporter& out) {
  catch_interrupts();
  std::string_view check = check_id::gpu_stress;
  try {
    const Vendor& vendor = vendor_of(choice);
    const Path root(request.root);
    out.doing(check, vendor.monitor_name);
    const auto monitor = vendor.open_monitor(root, choice);
    // Asked at the last moment, since a job may have started since the survey.
    if (const std::string holder = request.force ? "" : monitor->holder(); !holder.empty())
      throw GpuError(fmt("not tested: in use by {}", holder), GapReason::busy);
    out.doing(check, fmt("starting {}", vendor.runtime_name));
    vendor.show_only(root, {choice});
    // The CPU works out its answers while the driver starts.
    const std::shared_future tables =
        std::async(tests_units(request) ? std::launch::async : std::launch::deferred, [&] {
          return commons.unit_tables(static_cast<uint32_t>(request.seed));
        }).share();
    const auto device = vendor.open_device(root, choice.key);
    run_tests({request, choice.key, choice.label, *device, [&] { return monitor->vitals(); },
               monitor->temperature_limit(), monitor->memory_temperature_limit(),
               [&] { return monitor->link_speed(); }, out, commons, tables},
              check);
  } catch (const GpuError& error) {
    report_error(error, check, choice, request.stress, out.seen);
  }
}

/// Starts these GPUs of one vendor at once. One that cannot start is left out, and handed to `failed`.
std::vector<PeerGpu> open_together(const Path& root, const std::vector<GpuChoice>& choices,
                                   const std::function<void(const GpuChoice&, const GpuError&)>& failed) {
  const Vendor& vendor = vendor_of(choices.at(0));
  vendor.show_only(root, choices);
  std::vector<std::future<std::unique_ptr<Device>>> opening;
  for (const GpuChoice& choice : choices)
    opening.push_back(std::async(std::launch::async, vendor.open_device, root, choice.key));
  std::vector<PeerGpu> gpus;
  for (size_t i = 0; i < choices.size(); ++i) {
    try {
      gpus.push_back({choices[i].key, choices[i].label, opening[i].get()});
    } catch (const GpuError& error) {
      failed(choices[i], error);
    }
  }
  return gpus;
}

bool wants_all_reduce(const CheckRequest& request) {
  return request.all_reduce && request.selection.wants(check_id::nvlink_allreduce);
}

std::string link_check(const CheckRequest& request) {
  return request.selection.wants(check_id::nvlink_bandwidth) ? check_id::nvlink_bandwidth
                                                             : check_id::nvlink_allreduce;
}

void stress_links(const CheckRequest& request, std::vector<GpuChoice> choices, Reporter& out) {
  const Vendor& vendor = vendor_of(choices.at(0));
  const Path root(request.root);
  out.doing(link_check(request), fmt("starting {}", vendor.runtime_name));
  // A GPU that is busy or cannot start has been reported by its own job.
  std::erase_if(choices, [&](const GpuChoice& choice) {
    try {
      const auto monitor = vendor.open_monitor(root, choice);
      return !request.force && !monitor->holder().empty();
    } catch (const GpuError&) {
      return true;
    }
  });
  if (choices.size() < 2) return;
  Strings problems;
  const std::vector<PeerGpu> gpus =
      open_together(root, choices, [&](const GpuChoice& choice, const GpuError& error) {
        problems.push_back(fmt("{} took no part: {}", choice.label, error.what()));
      });
  if (!problems.empty())
    out.seen.add_gap(link_check(request), GapReason::unsupported, join_some(problems, 1));
  if (request.selection.wants(check_id::nvlink_bandwidth)) test_peer_bandwidth(gpus, out);
  // Over fewer GPUs it would be slower for that reason alone.
  if (wants_all_reduce(request) && gpus.size() == request.gpus.size()) test_all_reduce(request, gpus, out);
}

}  // namespace

std::vector<PeerGpu> claim_gpus(const CheckRequest& request) {
  const Path root(request.root);
  for (const GpuChoice& choice : request.gpus) {
    if (choice.vendor != request.gpus[0].vendor)
      throw GpuError("its GPUs are of two vendors, which no one library joins", GapReason::unavailable);
    const auto monitor = vendor_of(choice).open_monitor(root, choice);
    if (const std::string holder = request.force ? "" : monitor->holder(); !holder.empty())
      throw GpuError(fmt("{} is in use by {}", choice.label, holder), GapReason::busy);
  }
  return open_together(root, request.gpus, [](const GpuChoice& choice, const GpuError& error) {
    throw GpuError(fmt("{}: {}", choice.label, error.what()), error.reason);
  });
}

ProbeJobs gpu_jobs(const CheckRequest& request, const GpuCommons& commons) {
  ProbeJobs jobs;
  for (const GpuChoice& choice : request.gpus) {
    jobs.push_back({"the test of " + choice.label, check_id::gpu_stress, choice.label, request.gpu_timeout(),
                    [&](Reporter& out) { stress_gpu(request, choice, commons, out); }});
  }
  return jobs;
}

ProbeJobs peer_jobs(const CheckRequest& request, const Strings& unfinished) {
  const bool wanted = request.selection.wants(check_id::nvlink_bandwidth) || wants_all_reduce(request);
  if (request.stress == Level::burn || !wanted) return {};
  std::map<std::string, std::vector<GpuChoice>> by_vendor;
  for (const GpuChoice& choice : request.gpus) {
    if (!contains(unfinished, choice.label)) by_vendor[choice.vendor].push_back(choice);
  }
  ProbeJobs jobs;
  for (const auto& group : by_vendor) {
    if (group.second.size() < 2) continue;
    jobs.push_back(
        {"the test of the links between GPUs", link_check(request), "",
         request.gpu_timeout() - request.burn_duration,
         [&request, choices = group.second](Reporter& out) { stress_links(request, choices, out); }});
  }
  return jobs;
}

}  // namespace muster::probe
