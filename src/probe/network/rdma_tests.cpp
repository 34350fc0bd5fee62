// RDMA between two nodes, and through one adapter and back, from host or GPU memory.

#include <future>

#include "model/metrics.hpp"
#include "probe/host/pci.hpp"
#include "probe/network/traffic.hpp"
#include "probe/network/verbs.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

constexpr double loopback_seconds = 0.15;

Path device_of(const Path& root, std::string_view port) {
  return root / "sys/class/infiniband" / before(port, ":") / "device";
}

struct RdmaLane {
  std::string port;
  std::unique_ptr<RdmaEnd> end;
  double rate = 0;
  std::string error;
};

/// Takes a step on every lane that has not failed, all at once, each next to its adapter.
void on_each(const Path& root, std::vector<RdmaLane>& lanes, const std::function<void(RdmaLane&)>& step) {
  std::vector<std::future<void>> steps;
  for (RdmaLane& lane : lanes) {
    if (!lane.error.empty()) continue;
    steps.push_back(std::async(std::launch::async, [&] {
      move_next_to(device_of(root, lane.port));
      try {
        step(lane);
      } catch (const GpuError& error) {
        if (error.reason != GapReason::failed)
          throw GpuError(fmt("{}: {}", lane.port, error.what()), error.reason);
        lane.error = error.what();
      }
    }));
  }
  for (auto& done : steps) done.get();
}

struct RoundTrip {
  double gigabits_per_second;
  double wrong_words;
};

RoundTrip write_to_itself(const Path& root, const std::string& port, Device* gpu) {
  RdmaEnd sender(root, port, gpu);
  RdmaEnd receiver(root, port, gpu);
  sender.connect(receiver.address());
  receiver.connect(sender.address());
  const double rate = sender.write_for(Seconds(loopback_seconds));
  return {rate * 8 / 1e9, receiver.wrong_words()};
}

void loop_back(const Path& root, const std::string& port, Reporter& out) {
  const bool near = move_next_to(device_of(root, port));
  const RoundTrip trip = write_to_itself(root, port, nullptr);
  Part& part = out.seen.part(PartKind::rdma_port, port);
  part.add(metric::loopback_rate, trip.gigabits_per_second, near ? "rdma-write/1MiB" : "rdma-write/1MiB/far");
  part.add(metric::loopback_wrong, trip.wrong_words);
}

/// A captured tree's adapters are not this machine's.
GapReason reason_on(const Machine& machine, const GpuError& error) {
  return machine.live || error.reason == GapReason::failed ? error.reason : GapReason::unsupported;
}

/// One adapter at a time, since those behind one PCIe switch share its uplink.
void test_loopback(const CheckRequest& request, Reporter& out) {
  constexpr std::string_view check = check_id::ib_loopback;
  const Machine machine(request);
  try {
    require_verbs();
  } catch (const GpuError& error) {
    return out.seen.add_gap(check, reason_on(machine, error), error.what());
  }
  for (const std::string& port : request.loopback_ports) {
    out.doing(check, "writing through " + port);
    try {
      loop_back(machine.root, port, out);
    } catch (const GpuError& error) {
      if (error.hardware_fault) {
        out.seen.part(PartKind::rdma_port, port).add_text(metric::loopback_fault, error.what());
      } else {
        out.seen.add_gap(check, reason_on(machine, error), error.what(), port);
      }
    }
  }
}

}  // namespace

void test_gpudirect(const GpuUnderTest& gpu) {
  const auto choice = std::ranges::find(gpu.request.gpus, gpu.key, &GpuChoice::key);
  if (choice == gpu.request.gpus.end() || choice->port.empty()) return;
  const Machine machine(gpu.request);
  const auto port = [&]() -> Part& { return gpu.out.seen.part(PartKind::rdma_port, choice->port); };
  try {
    require_verbs();
    const RoundTrip trip = write_to_itself(machine.root, choice->port, &gpu.device);
    port().add(metric::gpudirect_rate, trip.gigabits_per_second, "rdma-write/1MiB/gpu", gpu.label);
    port().add(metric::gpudirect_wrong, trip.wrong_words, {}, gpu.label);
  } catch (const GpuMemoryRefused& error) {
    port().add_text(metric::gpudirect_refused, error.what(), gpu.label);
  } catch (const GpuError& error) {
    if (error.hardware_fault) {
      port().add_text(metric::gpudirect_fault, error.what(), gpu.label);
    } else {
      gpu.out.seen.add_gap(check_id::ib_gpudirect, reason_on(machine, error), error.what(), choice->port);
    }
  }
}

ProbeJobs loopback_jobs(const CheckRequest& request) {
  if (request.loopback_ports.empty()) return {};
  return {{"the RDMA loopback test", check_id::ib_loopback, "", request.loopback_timeout(),
           [&request](Reporter& out) { test_loopback(request, out); }}};
}

void send_by_verbs(const CheckRequest& request, Reporter& out) {
  require_verbs();
  const Traffic& traffic = request.traffic;
  const Path root(request.root);
  std::vector<RdmaLane> lanes;
  for (const std::string& port : traffic.ports) lanes.push_back({.port = port});
  on_each(root, lanes, [&](RdmaLane& lane) { lane.end = std::make_unique<RdmaEnd>(root, lane.port); });

  Strings own;
  for (const RdmaLane& lane : lanes) own.push_back(lane.end ? lane.end->address() : "-");
  const std::string theirs = out.meet(join(own, " ")).at(static_cast<size_t>(1 - traffic.position));
  const auto addresses = words(theirs);
  on_each(root, lanes, [&](RdmaLane& lane) {
    lane.end->connect(std::string(addresses.at(static_cast<size_t>(&lane - lanes.data()))));
  });
  out.meet_everyone();
  on_each(root, lanes, [&](RdmaLane& lane) { lane.rate = lane.end->write_for(traffic.duration) / 1e9; });

  // Each end must outlast the other's writes, and can check only those that the other saw through.
  std::string finished;
  for (const RdmaLane& lane : lanes) finished += lane.error.empty() ? '1' : '0';
  const std::string other = out.meet(finished).at(static_cast<size_t>(1 - traffic.position));
  for (size_t i = 0; i < lanes.size(); ++i) {
    if (finished[i] == '1' && other.at(i) == '1')
      report(out, [&](Part& part) { part.add(said::wrong, lanes[i].end->wrong_words()); });
    report_lane(out, i, lanes[i].port, lanes[i].rate, lanes[i].error);
  }
}

}  // namespace muster::probe
