// Traffic between nodes, and the tests of one node that use the same libraries.
#pragma once

#include "model/request.hpp"
#include "probe/gpu/tests.hpp"
#include "probe/job.hpp"

namespace muster::probe {

/// The job for the request's traffic, if it has any.
ProbeJobs traffic_jobs(const CheckRequest& request);
/// The job that sends through each of the request's loopback ports and back, if it has any.
ProbeJobs loopback_jobs(const CheckRequest& request);
/// Sends from the GPU's memory through the port that the request gives it, if any, and back.
void test_gpudirect(const GpuUnderTest& gpu);
/// An all-reduce over these GPUs alone, where NCCL or RCCL is installed.
void test_all_reduce(const CheckRequest& request, const std::vector<PeerGpu>& gpus, Reporter& out);

void send_by_tcp(const CheckRequest& request, Reporter& out);
void send_by_verbs(const CheckRequest& request, Reporter& out);
void send_by_nccl(const CheckRequest& request, Reporter& out);

/// Tells muster what became of a lane.
void report_lane(Reporter& out, size_t lane, const std::string& name, double rate,
                 const std::string& error = "");

/// Sends what `fill` adds to the trial's readings. For any thread.
void report(Reporter& out, const std::function<void(Part&)>& fill);

}  // namespace muster::probe
