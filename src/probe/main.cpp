// muster-probe: measures one node for muster, over its standard input and output. It judges nothing.

#include <cstdio>
#include <map>

#include "model/records.hpp"
#include "probe/gpu/stress.hpp"
#include "probe/log_wait.hpp"
#include "probe/network/traffic.hpp"
#include "probe/probes.hpp"
#include "probe/ranks/survey.hpp"
#include "probe/remote/command.hpp"
#include "probe/runner.hpp"
#include "probe/storage/bench.hpp"
#include "util/files.hpp"
#include "util/interrupt.hpp"

namespace muster::probe {
namespace {

/// A diagnosis waits for these, and often has a dead mount to explain.
ProbeJobs background_jobs(const CheckRequest& request) {
  constexpr Seconds longest_for_a_mount = 5s;
  ProbeJobs jobs = passive_jobs(request, true);
  for (ProbeJob& job : jobs) {
    if (job.check == check_id::storage_mounts) job.timeout = std::min(job.timeout, longest_for_a_mount);
  }
  return jobs;
}

void answer_check(const CheckRequest& request, ControlChannel& uplink, BackgroundJobs& survey,
                  BackgroundJobs& slow) {
  if (request.in_background) return survey.start(background_jobs(request));
  if (request.survey && survey.are_started()) return survey.report();
  slow.start(slow_jobs(request));
  run_jobs(traffic_jobs(request), uplink);
  Strings unfinished;
  if (request.stress != Level::quick) {
    const GpuCommons commons;
    unfinished = run_jobs(gpu_jobs(request, commons), uplink);
    if (!uplink.cancelled()) run_jobs(peer_jobs(request, unfinished), uplink);
  }
  if (!uplink.cancelled()) run_jobs(loopback_jobs(request), uplink);
  // Nobody waits for the second survey of a run that was cancelled.
  if (!uplink.cancelled() || request.stress == Level::quick) {
    run_jobs(passive_jobs(request, unfinished.empty()), uplink);
  }
  slow.report();
}

/// The UUID of each GPU that this probe has reported, by its key.
class GpuIdentities {
 public:
  void learn(std::string_view payload) {
    const Observations observed = decode_observations(payload).value_or(Observations());
    for (const Part& part : observed.parts) {
      if (part.kind == PartKind::gpu && !part.identity.empty()) uuids_[part.key] = part.identity;
    }
  }

  void fill_in(std::vector<GpuChoice>& gpus) {
    for (GpuChoice& gpu : gpus) gpu.uuid = uuids_[gpu.key];
  }

 private:
  std::map<std::string, std::string> uuids_;
};

int serve(const std::string& node, Seconds heartbeat_timeout) {
  catch_interrupts();
  GpuIdentities identities;
  ControlChannel uplink(node, heartbeat_timeout);
  uplink.on_observed([&](std::string_view payload) { identities.learn(payload); });
  LogWait log_wait(uplink);
  CommandWorkspace workspace(uplink);
  BackgroundJobs survey(uplink);
  BackgroundJobs slow(uplink);
  BackgroundJobs ranks(uplink);
  uplink.send(FrameType::hello, MUSTER_VERSION);
  while (!uplink.closed()) {
    const auto payload = uplink.take_request();
    if (!payload) {
      uplink.wait(250ms);
      continue;
    }
    auto request = decode_request(*payload);
    if (!request) throw std::runtime_error("a request arrived damaged");
    if (const auto* command = std::get_if<RemoteCommand>(&*request)) workspace.answer(*command);
    if (const auto* task = std::get_if<StorageTask>(&*request)) answer_storage(*task, uplink);
    if (auto* check = std::get_if<CheckRequest>(&*request); check != nullptr && log_wait.await(*check)) {
      identities.fill_in(check->gpus);
      answer_check(*check, uplink, survey, slow);
    }
    if (const auto* asked = std::get_if<RankRequest>(&*request)) {
      ranks.start({rank_survey_job(*asked)});
      ranks.report();
    }
    uplink.send(FrameType::done);
  }
  survey.end();
  slow.end();
  ranks.end();
  return 0;
}

}  // namespace
}  // namespace muster::probe

int main(int count, char** values) try {
  const muster::Strings arguments(values + 1, values + count);
  if (arguments.size() == 1 && arguments[0] == "--version") {
    std::puts("muster-probe " MUSTER_VERSION);
    return 0;
  }
  const auto heartbeat_timeout = arguments.size() == 3 ? muster::parse_number(arguments[2]) : std::nullopt;
  if (heartbeat_timeout && arguments[0] == "serve")
    return muster::probe::serve(arguments[1], muster::Seconds(*heartbeat_timeout));
  std::fputs("muster starts this program itself, as: muster-probe serve NODE SECONDS\nRun `muster check`.\n",
             stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "muster-probe: %s\n", error.what());
  return 1;
}
