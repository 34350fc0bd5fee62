// Which of a scheduler's counts are taken for the number of physical GPUs.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cluster/kube/nodes.hpp"
#include "cluster/slurm/nodes.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::scheduler_gpus_test {
namespace {

Observations survey_of(int gpus) {
  Observations surveyed;
  for (int gpu = 0; gpu < gpus; ++gpu) surveyed.part(PartKind::gpu, std::to_string(gpu));
  return surveyed;
}

cluster::SchedulerGpus in_slurm(std::string_view resources) {
  return cluster::parse_sinfo(fmt("n1|idle|gpu*|{}|Unknown|none\n", resources)).at(0).configured_gpus;
}

cluster::SchedulerGpus in_kubernetes(int capacity, int allocatable, const Json& labels = Json::object(),
                                     const char* resource = "nvidia.com/gpu") {
  Json node;
  node["metadata"]["labels"] = labels;
  node["status"]["capacity"][resource] = std::to_string(capacity);
  node["status"]["allocatable"][resource] = std::to_string(allocatable);
  return cluster::kube::parse_nodes({{"items", Json::array({node})}}).at(0).configured_gpus;
}

TEST(SchedulerGpus, SlurmCountsWholeGpus) {
  EXPECT_EQ(in_slurm("gpu:8").count, 8);
  EXPECT_EQ(in_slurm("gpu:h100:4(S:0,1),gpu:a100:2,nic:1").count, 6);
  EXPECT_EQ(in_slurm("gpu:nvidia_h100_80gb_hbm3:8(S:0-1),shard:64,mps:800").count, 8);
  EXPECT_EQ(in_slurm("gpu:a10g:4").count, 4);
  EXPECT_EQ(in_slurm("gpu:a100_40g:4").count, 4);
  EXPECT_EQ(in_slurm("(null)").count, 0);
}

TEST(SchedulerGpus, SlurmSlicesSayNothing) {
  for (const char* resources : {"gpu:1g.5gb:7", "gpu:a100:3,gpu:nvidia_a100_3g.20gb:2(S:1)", "gpu:1g10gb:14",
                                "gpu:a100_MIG:7", "gpu:mi300x_cpx:64", "shard:32"})
    EXPECT_EQ(in_slurm(resources).count, 0) << resources;
}

TEST(SchedulerGpus, PartitionedGpusVoidAnUntypedCount) {
  Observations surveyed = survey_of(2);
  EXPECT_EQ(in_slurm("gpu:14").physical(surveyed), 14);
  surveyed.part(PartKind::gpu, "1").add(metric::mig_enabled, 1);
  EXPECT_EQ(in_slurm("gpu:14").physical(surveyed), std::nullopt);
}

TEST(SchedulerGpus, KubernetesCountsLostGpusToo) {
  EXPECT_EQ(in_kubernetes(8, 7).physical(survey_of(7)), 8);
  EXPECT_EQ(in_kubernetes(8, 8).physical(survey_of(4)), 8);
  EXPECT_EQ(in_kubernetes(8, 8).physical(survey_of(0)), 8);
  EXPECT_EQ(in_kubernetes(8, 2).physical(survey_of(2)), 8);
  EXPECT_EQ(in_kubernetes(0, 0, {{"nvidia.com/gpu.count", "8"}}).physical(survey_of(0)), 8);
  EXPECT_EQ(in_kubernetes(7, 7, {{"nvidia.com/gpu.count", "8"}}).physical(survey_of(7)), 8);
  EXPECT_EQ(in_kubernetes(8, 8, {{"amd.com/compute-memory-partition", "spx_nps1"}}, "amd.com/gpu").count, 8);
}

TEST(SchedulerGpus, KubernetesSharesSayNothing) {
  EXPECT_EQ(in_kubernetes(16, 16, {{"nvidia.com/gpu.replicas", "2"}}).count, 0);
  EXPECT_EQ(in_kubernetes(16, 16, {{"nvidia.com/gpu.sharing-strategy", "mps"}}).count, 0);
  EXPECT_EQ(in_kubernetes(56, 56, {{"nvidia.com/gpu.product", "A100-SXM4-40GB-MIG-1g.5gb"}}).count, 0);
  EXPECT_EQ(in_kubernetes(64, 64, {{"amd.com/compute-memory-partition", "cpx_nps4"}}, "amd.com/gpu").count,
            0);
  EXPECT_EQ(in_kubernetes(32, 32).physical(survey_of(8)), std::nullopt);
}

}  // namespace
}  // namespace muster::scheduler_gpus_test
