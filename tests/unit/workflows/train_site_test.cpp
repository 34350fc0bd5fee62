// What a job takes from Slurm and from its site, and which checkpoints it may delete.

#include <gtest/gtest.h>

#include <filesystem>

#include "util/folders.hpp"
#include "util/machine.hpp"
#include "workflows/train/hardware.hpp"
#include "workflows/train/recipe.hpp"
#include "workflows/train/retention.hpp"

namespace muster::train::train_site_test {
namespace {

constexpr std::string_view mixed_cluster =
    "c1|idle|cpu*|(null)|Unknown|none\n"
    "a1|idle|gpu|gpu:h200:8(S:0-1),shard:h200:16|Unknown|none\n"
    "a2|idle|gpu|nic:1,gpu:h200:4|Unknown|none\n"
    "a3|idle~|gpu|gpu:h200:4|Unknown|none\n";

Settings planned_on(std::string_view sinfo, const Strings& overrides) {
  Settings settings = load_recipe("gpt3-125m", Strings{"platform=slurm"} + overrides);
  Remarks remarks;
  std::string sample;
  resolve_hardware(take_from_slurm(cluster::parse_partitions(sinfo), settings, remarks, sample), settings,
                   remarks);
  return settings;
}

TEST(SlurmGpus, AreTheMostThatEnoughNodesOfTheGpuPartitionHave) {
  const Settings two = planned_on(mixed_cluster, {"nodes=2"});
  EXPECT_EQ(two.text("slurm.partition"), "gpu");
  EXPECT_EQ(two.text("gpu.model"), "H200");
  EXPECT_EQ(two.text("gpu.per_node"), "4");
  EXPECT_EQ(two.text("gpu.nvlink_domain"), "4");
  EXPECT_EQ(planned_on(mixed_cluster, {"nodes=1"}).text("gpu.per_node"), "8");
}

TEST(SlurmGpus, WinOverTheProfileButNotOverTheUser) {
  EXPECT_EQ(planned_on(mixed_cluster, {"nodes=3", "profile=nd-h200-v5"}).text("gpu.per_node"), "4");
  EXPECT_EQ(planned_on(mixed_cluster, {"slurm.partition=gpu", "gpu.per_node=2"}).text("gpu.per_node"), "2");
  EXPECT_EQ(planned_on("", {"profile=nd-h200-v5"}).text("gpu.per_node"), "8");
}

TEST(SlurmGpus, APartitionWithoutAnyIsRefused) {
  EXPECT_THROW(planned_on(mixed_cluster, {"slurm.partition=cpu"}), InputError);
  EXPECT_THROW(planned_on(fmt("{}b1|idle|other|gpu:2|Unknown|none\n", mixed_cluster), {}), InputError);
}

TEST(SlurmMachine, ACloudNodeIsToldByItsState) {
  const auto up =
      cluster::parse_slurm_machine("NodeName=a Arch=aarch64 Cores=1\n   State=ALLOCATED+CLOUD Thr=1");
  EXPECT_EQ(up.architecture, "aarch64");
  EXPECT_TRUE(up.cloud);
  EXPECT_FALSE(up.held);
  EXPECT_TRUE(cluster::parse_slurm_machine("NodeName=a\n   State=MIXED+CLOUD+DRAIN\n").held);
  EXPECT_FALSE(cluster::parse_slurm_machine("NodeName=a\n   State=IDLE\n   Reason=CLOUD").cloud);
}

class JobFolder : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_.str()); }

  static TrainingJob job_with(const Strings& overrides) {
    return TrainingJob(
        load_recipe("gpt3-125m",
                    Strings{"platform=slurm", "training.steps=1000", "training.save_every=100"} + overrides));
  }

  void save(int step, bool whole = true) const {
    const Path own = folder_ / fmt("checkpoints/iter_{:07}", step);
    write_file(own / "__0_0.distcp", "weights");
    if (!whole) return;
    write_file(own / ".metadata", "shards");
    track(step);
  }

  void track(int step) const {
    write_file(folder_ / "checkpoints/latest_checkpointed_iteration.txt", std::to_string(step));
  }

  Strings surplus(const TrainingJob& job) const {
    Strings names;
    for (const Path& path : surplus_checkpoints(job, folder_)) names.push_back(path.name());
    return names;
  }

  const Path& folder() const { return folder_; }

 private:
  TemporaryFolder parent_{temporary_root()};
  Path folder_ = Path(parent_.path()) / "job";
};

TEST_F(JobFolder, TheOnlyCompleteCheckpointIsNeverSurplus) {
  const TrainingJob job = job_with({"training.keep_checkpoints=1"});
  protect_earlier_checkpoints(job, folder());
  save(100);
  save(200, false);
  save(300, false);
  EXPECT_EQ(surplus(job), Strings());
  save(400);
  EXPECT_EQ(surplus(job), (Strings{"iter_0000300", "iter_0000200", "iter_0000100"}));
  // The user has gone back to it.
  track(100);
  EXPECT_EQ(surplus(job), Strings());
}

TEST_F(JobFolder, ListedAndLinkedCheckpointsStay) {
  const TrainingJob job = job_with({"training.keep_checkpoints=1"});
  for (const int step : {100, 200, 300, 400}) save(step);
  EXPECT_EQ(surplus(job), Strings());
  std::filesystem::create_directory_symlink("iter_0000100", (folder() / "checkpoints/iter_0000050").str());
  write_file(folder() / protected_list_name,
             "\xef\xbb\xbfiter_0000100\r\n\r\n checkpoints/iter_0000300/ # best\r\n");
  EXPECT_EQ(surplus(job), Strings{"iter_0000200"});
  EXPECT_EQ(surplus(job_with({"training.keep_checkpoints=all"})), Strings());
}

TEST_F(JobFolder, AResumedJobNeedsRoomOnlyForWhatItWillAdd) {
  const TrainingJob job = job_with({"training.keep_checkpoints=2"});
  EXPECT_NO_THROW(require_room(job, 10, {.bytes = 30}, folder()));
  EXPECT_THROW(require_room(job, 10, {.bytes = 29}, folder()), InputError);
  protect_earlier_checkpoints(job, folder());
  save(100);
  save(200);
  EXPECT_NO_THROW(require_room(job, 10, {.bytes = 10}, folder()));
  EXPECT_THROW(require_room(job, 10, {.bytes = 9}, folder()), InputError);
}

TEST_F(JobFolder, OnSlurmItGoesToLustreIfThatIsMountedHere) {
  const JobSite site{.platform = "slurm", .storage = {{.name = folder().str(), .key = "lustre"}}};
  const Settings settings = load_recipe("gpt3-125m", {});
  EXPECT_EQ(usual_folder(site, settings).str(), absolute("gpt3-125m"));
  make_folder(folder());
  EXPECT_EQ(usual_folder(site, settings).parent().parent().str(), folder().str());
}

}  // namespace
}  // namespace muster::train::train_site_test
