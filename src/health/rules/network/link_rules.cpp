// The active tests of a node's links: an all-reduce over its GPUs, and RDMA through each adapter and back,
// from host and GPU memory.

#include <algorithm>

#include "health/rules/gpu/board.hpp"
#include "health/rules/rule.hpp"
#include "health/rules/speed.hpp"

namespace muster::health::rules {
namespace {

bool any_wrong(const Part& part, const Metric& counter) {
  return std::ranges::any_of(part.find_all(counter),
                             [](const Reading* count) { return count->number() > 0; });
}

void judge_refusal(const Subject& node, const Part& port, const Reading& refusal, Verdicts& out) {
  // Many PCIe cards lack GPUDirect RDMA, and muster does not ask AMD's driver for a dma-buf.
  const bool built_for_it = std::ranges::any_of(node.gpus, [](const Part* gpu) {
    return gpu->text(metric::gpu_vendor) == "nvidia" && has_direct_links(*gpu);
  });
  const std::string message = fmt("it cannot reach its GPU's memory ({})", refusal.text());
  if (built_for_it) {
    out.warn(
        port, "unavailable", Action::configure,
        message + ", so jobs send through host memory; load nvidia-peermem, or use the open kernel modules");
  } else {
    out.skip(port, GapReason::unsupported, message);
  }
}

}  // namespace

void all_reduce(const Subject& node, Verdicts& out) {
  if (any_wrong(node.host, metric::all_reduce_wrong)) {
    out.fail({}, "corruption", Action::drain, "an all-reduce over its GPUs gave wrong values");
    return;
  }
  const std::string_view transports = node.host.text(metric::all_reduce_transports);
  judge_speed(node, node.host, metric::bus_bandwidth,
              fmt("all-reduce by {}{}{}", node.host.text(metric::all_reduce_library),
                  transports.empty() ? "" : " over ", transports),
              out);
}

void rdma_loopback(const Subject& node, Verdicts& out) {
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    if (const std::string_view fault = port->text(metric::loopback_fault); !fault.empty()) {
      out.fail(port, "fault", Action::drain, fmt("through the adapter and back, {}", fault));
    } else if (any_wrong(*port, metric::loopback_wrong)) {
      out.fail(port, "corruption", Action::replace,
               "what was written through the adapter and back arrived wrong");
    } else {
      judge_speed(node, *port, metric::loopback_rate, "RDMA loopback", out);
    }
  }
}

void gpudirect(const Subject& node, Verdicts& out) {
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    // The adapter, the GPU or a setting between them may be to blame, so nothing is to be replaced yet.
    constexpr std::string_view advice = "if ib.loopback passes, check ACS and the IOMMU";
    if (const Reading* fault = port->find(metric::gpudirect_fault)) {
      out.fail(port, "fault", Action::drain,
               fmt("from the memory of {}, {}; {}", fault->peer.view(), fault->text(), advice));
    } else if (any_wrong(*port, metric::gpudirect_wrong)) {
      out.fail(port, "corruption", Action::drain,
               fmt("what it wrote to the memory of {} arrived wrong; {}",
                   port->find(metric::gpudirect_wrong)->peer.view(), advice));
    } else if (const Reading* rate = port->find(metric::gpudirect_rate)) {
      judge_speed(node, *port, metric::gpudirect_rate, fmt("GPUDirect RDMA with {}", rate->peer.view()), out);
    } else if (const Reading* refusal = port->find(metric::gpudirect_refused)) {
      judge_refusal(node, *port, *refusal, out);
    }
  }
}

}  // namespace muster::health::rules
