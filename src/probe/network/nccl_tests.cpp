// What is measured with NCCL or RCCL: a sweep of collectives, the lanes of a pair, and one node's all-reduce.
// A node is one process, with a thread for each GPU.

#include <cmath>
#include <numeric>
#include <thread>

#include "model/metrics.hpp"
#include "model/trial.hpp"
#include "probe/gpu/stress.hpp"
#include "probe/network/rank.hpp"
#include "probe/network/traffic.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// The ranks of this node.
class Team {
 public:
  Team(const std::vector<PeerGpu>& gpus, std::string_view check, Reporter& out)
      : gpus_(gpus), check_(check), out_(out), ranks_(gpus.size()) {}

  /// `make` is given a GPU's position and its device.
  void join(const std::function<std::unique_ptr<Rank>(size_t, Device&)>& make) {
    together([&](size_t i) { ranks_[i] = make(i, *gpus_[i].device); });
  }

  /// What each rank gives.
  Series each(const std::function<double(Rank&)>& work) {
    Series results(ranks_.size());
    together([&](size_t i) { results[i] = work(*ranks_[i]); });
    return results;
  }

  double total(const std::function<double(Rank&)>& work) {
    const Series results = each(work);
    return std::accumulate(results.begin(), results.end(), 0.0);
  }

  double mean(const std::function<double(Rank&)>& work) {
    return total(work) / static_cast<double>(ranks_.size());
  }

 private:
  void together(const std::function<void(size_t)>& work) {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < gpus_.size(); ++i) {
      threads.emplace_back([&, i] {
        try {
          gpus_[i].device->select();
          work(i);
        } catch (const GpuError& error) {
          if (error.hardware_fault) {
            Observations fault;
            fault.part(PartKind::gpu, gpus_[i].key).add_text(metric::test_fault, error.what(), check_);
            out_.send(std::move(fault));
          }
          // The other ranks would wait for this one for ever.
          out_.give_up({std::string(check_), "", error.reason, fmt("{}: {}", gpus_[i].label, error.what())});
        }
      });
    }
  }

  const std::vector<PeerGpu>& gpus_;
  std::string_view check_;
  Reporter& out_;
  std::vector<std::unique_ptr<Rank>> ranks_;
};

void report_library(const Nccl& nccl, Reporter& out) {
  const health::NcclNotes notes = nccl.notes();
  report(out, [&](Part& part) {
    part.add_text(said::library, nccl.name());
    part.add_text(said::transports, join(notes.transports(), ","));
    part.add(said::has_nvls, notes.has_nvls ? 1 : 0);
  });
}

void sweep(const Traffic& traffic, Collective collective, Team& team, Reporter& out) {
  const auto grown = [&](uint64_t bytes) {
    return std::max(bytes + 1, static_cast<uint64_t>(static_cast<double>(bytes) * traffic.factor));
  };
  for (uint64_t bytes = traffic.min_bytes; bytes <= traffic.max_bytes; bytes = grown(bytes)) {
    const Shape shape(collective, bytes, traffic.ranks);
    Series row{static_cast<double>(shape.bytes), static_cast<double>(shape.count)};
    for (const bool in_place : {false, true}) {
      // The check comes first, so that what is timed moves real data.
      const double wrong = team.total([&](Rank& rank) { return rank.check(shape, in_place).value_or(-1); });
      const double seconds = team.mean([&](Rank& rank) {
        if (!in_place && traffic.warmup > 0) rank.time(shape, false, traffic.warmup - 1);
        return rank.time(shape, in_place, traffic.iterations);
      });
      row.insert(row.end(), {seconds * 1e6, wrong});
    }
    report(out, [&](Part& part) { part.add_series(said::row, row, name_of(collective)); });
  }
}

void run_sweeps(const Traffic& traffic, const Nccl& nccl, Team& team, Reporter& out) {
  const std::string id = out.meet(traffic.position == 0 ? nccl.make_id() : "").at(0);
  team.join([&](size_t i, Device& device) {
    return std::make_unique<Rank>(nccl, device, id, traffic.ranks, traffic.first_rank + static_cast<int>(i),
                                  traffic.max_bytes);
  });
  for (const std::string& name : traffic.collectives) {
    sweep(traffic, parse_enum<Collective>(name).value(), team, out);
    report_library(nccl, out);
  }
}

/// Each GPU has a communicator with its counterpart on the other node alone, and so uses its own adapter.
void run_lanes(const Traffic& traffic, const Nccl& nccl, const std::vector<PeerGpu>& gpus, Team& team,
               Reporter& out) {
  Strings own;
  while (traffic.position == 0 && own.size() < gpus.size()) own.push_back(nccl.make_id());
  const std::string offer = out.meet(join(own, " ")).at(0);
  const auto ids = words(offer);
  team.join([&](size_t i, Device& device) {
    return std::make_unique<Rank>(nccl, device, std::string(ids.at(i)), 2, traffic.position,
                                  traffic.max_bytes);
  });
  const Shape shape(Collective::all_reduce, traffic.max_bytes, 2);
  const double wrong = team.total([&](Rank& rank) { return rank.check(shape, false).value_or(0); });
  report(out, [&](Part& part) { part.add(said::wrong, wrong); });
  report_library(nccl, out);

  out.meet_everyone();
  const Series seconds = team.each([&](Rank& rank) {
    const double calls = traffic.duration.count() / rank.agree(rank.time(shape, false, 1));
    return rank.time(shape, false, calls > 2 ? static_cast<int>(std::min(calls, 2000.0)) : 2);
  });
  const health::NcclNotes notes = nccl.notes();
  for (size_t i = 0; i < gpus.size(); ++i) {
    const std::string adapter = notes.adapter_of(gpus[i].device->info().ordinal);
    report_lane(out, i, adapter.empty() ? gpus[i].label : adapter,
                timing_of(shape.collective, 2, static_cast<double>(shape.bytes), seconds[i] * 1e6).bus);
  }
}

/// Azure's floors are for 16 GiB. The two buffers must leave the library room for its own.
uint64_t fitting_bytes(const std::vector<PeerGpu>& gpus) {
  uint64_t bytes = uint64_t{16} << 30;
  for (const PeerGpu& gpu : gpus) {
    gpu.device->select();
    for (const uint64_t free = gpu.device->free_bytes(); bytes > 4096 && bytes * 9 / 4 > free;) bytes /= 2;
  }
  return bytes;
}

}  // namespace

void send_by_nccl(const CheckRequest& request, Reporter& out) {
  const Traffic& traffic = request.traffic;
  const Nccl nccl(traffic, request.gpus.at(0).vendor);
  const std::vector<PeerGpu> gpus = claim_gpus(request);
  Team team(gpus, said::check, out);
  if (traffic.collectives.empty()) {
    run_lanes(traffic, nccl, gpus, team, out);
  } else {
    run_sweeps(traffic, nccl, team, out);
  }
  // A rank that left first would take its buffers from under the others.
  out.meet("");
  out.finish();
}

void test_all_reduce(const CheckRequest& request, const std::vector<PeerGpu>& gpus, Reporter& out) {
  constexpr std::string_view check = check_id::nvlink_allreduce;
  out.doing(check, "the all-reduce");
  try {
    // It needs no network, so it opens none but the loopback.
    const Nccl nccl({.settings = {"NCCL_SOCKET_IFNAME=lo", "NCCL_NET=Socket", "NCCL_NET_PLUGIN=none",
                                  "NCCL_IB_DISABLE=1", "NCCL_COLLNET_ENABLE=0", "NCCL_MNNVL_ENABLE=0"}},
                    request.gpus.at(0).vendor);
    const auto ranks = static_cast<int>(gpus.size());
    const Shape shape(Collective::all_reduce, fitting_bytes(gpus), ranks);
    const std::string id = nccl.make_id();
    Team team(gpus, check, out);
    team.join([&](size_t i, Device& device) {
      return std::make_unique<Rank>(nccl, device, id, ranks, static_cast<int>(i), shape.bytes);
    });
    const double wrong = team.total([&](Rank& rank) { return rank.check(shape, false).value_or(0); });
    const double seconds = team.mean([&](Rank& rank) { return rank.time(shape, false, 4); });

    const auto bytes = static_cast<double>(shape.bytes);
    // Older libraries cannot reduce in the NVSwitches, which every floor since Hopper counts on.
    const std::string method =
        collective_method("all_reduce", bytes, "node") + (nccl.version() < 21800 ? "/" + nccl.name() : "");
    Part& host = out.seen.host();
    host.add(metric::bus_bandwidth, timing_of(shape.collective, ranks, bytes, seconds * 1e6).bus, method,
             fmt("{} × {}", ranks, request.gpus[0].model));
    host.add(metric::all_reduce_wrong, wrong);
    host.add_text(metric::all_reduce_library, nccl.name());
    host.add_text(metric::all_reduce_transports, join(nccl.notes().transports(), ", "));
    out.finish();
  } catch (const GpuError& error) {
    out.seen.add_gap(check, error.reason, error.what());
  }
}

}  // namespace muster::probe
