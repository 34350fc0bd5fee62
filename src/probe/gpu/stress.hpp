// The jobs that stress GPUs: one process for each GPU, then one for the links between them.
#pragma once

#include "model/request.hpp"
#include "probe/gpu/commons.hpp"
#include "probe/gpu/tests.hpp"
#include "probe/job.hpp"
#include "util/files.hpp"

namespace muster::probe {

ProbeJobs gpu_jobs(const CheckRequest& request, const GpuCommons& commons);
/// Leaves out the GPUs whose own job did not finish.
ProbeJobs peer_jobs(const CheckRequest& request, const Strings& unfinished);

/// Starts all the request's GPUs. Throws GpuError if one is in use or cannot start.
std::vector<PeerGpu> claim_gpus(const CheckRequest& request);

}  // namespace muster::probe
