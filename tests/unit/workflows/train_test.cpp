// Recipes, and the choice of a layout.

#include <gtest/gtest.h>

#include "util/format.hpp"
#include "workflows/train/estimate.hpp"
#include "workflows/train/layout.hpp"
#include "workflows/train/recipe.hpp"

namespace muster::train::train_test {
namespace {

TrainingJob on_h100s(const std::string& recipe, int nodes) {
  return TrainingJob(
      load_recipe(recipe, {fmt("nodes={}", nodes), "platform=slurm", "gpu.per_node=8", "gpu.memory_gib=79.6",
                           "gpu.peak_tflops=989", "gpu.nvlink_domain=8"}));
}

TEST(Layout, UsesEveryGpuDividesTheBatchAndFits) {
  for (const auto& [recipe, nodes] : {std::pair("gpt3-175b", 64), {"gpt3-175b", 128}, {"mpt-30b", 8}}) {
    SCOPED_TRACE(fmt("{} on {} nodes", recipe, nodes));
    const TrainingJob job = on_h100s(recipe, nodes);
    const ParallelLayout layout = choose_layout(job);
    EXPECT_EQ(layout.tensor * layout.pipeline * layout.data, job.ranks());
    EXPECT_LE(layout.tensor, 8);
    EXPECT_EQ(job.model.layers % layout.pipeline, 0);
    EXPECT_EQ(layout.global_batch % (layout.data * layout.micro_batch), 0);
    EXPECT_LT(estimate(job, layout).memory(), 79.6 * gib);
  }
}

TEST(Layout, AModelThatCannotFitIsRefused) {
  EXPECT_THROW(choose_layout(on_h100s("gpt3-175b", 1)), InputError);
}

TEST(Estimate, Gpt3Has175BillionParameters) {
  EXPECT_NEAR(parameters_of(on_h100s("gpt3-175b", 64)) / 1e9, 175, 1);
}

TEST(Settings, ValuesKeepTheirTypesThroughYaml) {
  const Settings given = Settings::parse("given", "a: {quoted: '123', number: 123, list: [x, 1, {k: v}]}");
  const Settings again = Settings::parse("written", given.yaml());
  EXPECT_FALSE(again.all().at("a.quoted").is_word("123"));

  EXPECT_TRUE(again.all().at("a.number").is_word("123"));
  EXPECT_EQ(again.list("a.list"), given.list("a.list"));
  EXPECT_EQ(again.yaml(), given.yaml());
}

}  // namespace
}  // namespace muster::train::train_test
