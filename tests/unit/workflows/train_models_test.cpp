// Models other than GPT: their sizes, their layouts, and the settings that muster does not know.

#include <gtest/gtest.h>

#include <random>

#include "health/parsers/job/training_log.hpp"
#include "workflows/train/estimate.hpp"
#include "workflows/train/layout.hpp"
#include "workflows/train/recipe.hpp"

namespace muster::train::train_models_test {
namespace {

TrainingJob model_job(const std::string& recipe, const Strings& overrides = {}) {
  const Strings h100s{
      "nodes=16",           "platform=slurm", "gpu.per_node=8", "gpu.memory_gib=79.6", "gpu.peak_tflops=989",
      "gpu.nvlink_domain=8"};
  return TrainingJob(load_recipe(recipe, h100s + overrides));
}

std::string refusal_of(const TrainingJob& job) try {
  choose_layout(job);
  return "";
} catch (const InputError& error) {
  return error.what();
}

Estimate estimate_with(const std::string& recipe, const Strings& overrides) {
  const Strings plain{"parallel.tensor=1",       "parallel.pipeline=1", "parallel.context=1",
                      "parallel.expert=1",       "parallel.virtual=1",  "batch.micro=1",
                      "training.recompute=none", "gpu.memory_gib=9999"};
  const TrainingJob job = model_job(recipe, plain + overrides);
  return estimate(job, choose_layout(job));
}

TEST(Models, FlagsMakeMixtralOfLlama) {
  const TrainingJob job = model_job("llama3-8b", {"model.vocabulary=32000", "megatron.num-experts=8"});
  EXPECT_EQ(parameters_of(job), 46'702'792'704);
  EXPECT_EQ(active_parameters_of(job), 12'879'925'248);
}

TEST(Models, FlagsHaveMegatronsDefaults) {
  const ModelShape model =
      model_job("gpt3-6.7b", {"megatron.swiglu=true", "megatron.num-query-groups=8"}).model;
  EXPECT_EQ(model.feed_forward, 10880);
  EXPECT_EQ(model.key_value_heads, 32) << "the count of groups needs --group-query-attention";
  EXPECT_FALSE(model_job("llama3-8b", {"megatron.swiglu=false"}).model.swiglu);
}

TEST(Models, AGptHasThePublishedFlopsAndActivations) {
  EXPECT_DOUBLE_EQ(flops_per_token_of(model_job("gpt3-175b").model),
                   health::gpt_flops_per_token(96, 12288, 2048, 50257));
  // Korthikanti et al. 2022, section 4.2.3: the first stage holds 34sbh/t for every layer of the model, and
  // with m virtual stages 1 + (p - 1) / pm times that.
  const Strings sizes{"parallel.tensor=8", "parallel.pipeline=8"};
  const double whole = 34.0 * 2048 * 12288 * 96 / 8;
  EXPECT_DOUBLE_EQ(estimate_with("gpt3-175b", sizes).activations, whole);
  EXPECT_DOUBLE_EQ(estimate_with("gpt3-175b", sizes + Strings{"parallel.virtual=3"}).activations,
                   whole * (1 + (7.0 / 24)));
}

TEST(Models, EachParallelismDividesWhatItShould) {
  const Estimate llama = estimate_with("llama3-8b", {});
  const Estimate in_context = estimate_with("llama3-8b", {"parallel.context=2"});
  EXPECT_DOUBLE_EQ(in_context.activations, llama.activations / 2);
  EXPECT_DOUBLE_EQ(in_context.state, llama.state);

  // Eight ranks each keep an eighth of the experts' weights and gradients. The optimizer was sharded already.
  const double experts = 48.0 * 128 * 3 * 2048 * 768;
  const double saved =
      estimate_with("qwen3-30b-a3b", {}).state - estimate_with("qwen3-30b-a3b", {"parallel.expert=8"}).state;
  EXPECT_NEAR(saved, experts * 6 * 7 / 8, 1);

  EXPECT_LT(estimate_with("llama3-70b", {"parallel.pipeline=8", "parallel.virtual=5"}).seconds_per_step,
            estimate_with("llama3-70b", {"parallel.pipeline=8"}).seconds_per_step);
}

TEST(Models, ASizeThatMegatronWouldRefuseIsExplained) {
  const std::vector<std::tuple<const char*, Strings, const char*>> cases{
      {"qwen2.5-7b",
       {"parallel.tensor=7"},
       "does not divide 4 key and value heads; these would work: 1, 2, 4"},
      {"llama3-8b", {"parallel.context=3"}, "does not divide half the sequence"},
      {"llama3-8b", {"parallel.context=2", "training.kernels=plain"}, "needs training.kernels=fused"},
      {"llama3-8b", {"parallel.expert=2"}, "needs a model with experts"},
      {"llama3-8b", {"parallel.pipeline=1", "parallel.virtual=2"}, "need a pipeline of several ranks"},
      {"llama3-8b", {"megatron.num-query-groups=5"}, "does not divide model.heads"},
      {"qwen3-30b-a3b", {"parallel.expert=3"}, "does not divide 128 experts"},
      {"qwen3-30b-a3b", {"parallel.expert=128", "parallel.pipeline=2"}, "does not divide the data-parallel"},
      {"qwen3-30b-a3b", {"parallel.expert=2", "training.precision=fp16"}, "fp16"},
      {"qwen3-30b-a3b", {"parallel.tensor=2", "training.kernels=plain"}, "sequence parallelism"},
      {"qwen3-30b-a3b", {"megatron.num-experts=4"}, "each token goes to 8"}};
  for (const auto& [recipe, overrides, words] : cases) {
    const std::string refusal = refusal_of(model_job(recipe, overrides));
    EXPECT_TRUE(contains(refusal, words)) << join(overrides, " ") << ": " << refusal;
  }
}

void expect_megatron_allows(const TrainingJob& job, const ParallelLayout& layout) {
  const ModelShape& model = job.model;
  EXPECT_EQ(layout.tensor * layout.pipeline * layout.context * layout.data, job.ranks());
  EXPECT_EQ(model.key_value_heads % layout.tensor, 0);
  EXPECT_EQ(model.layers % (layout.pipeline * layout.virtual_stages), 0);
  EXPECT_EQ(model.sequence % (2 * layout.context * layout.tensor), 0);
  EXPECT_EQ(model.experts % layout.expert, 0);
  EXPECT_EQ(job.ranks() % (layout.tensor * layout.expert * layout.pipeline), 0);
  const int64_t group = layout.virtual_stages > 1 ? layout.pipeline : 1;
  EXPECT_EQ(layout.global_batch % (layout.data * layout.micro_batch * group), 0);
}

TEST(Models, AnyChosenLayoutIsOneThatMegatronAllows) {
  std::mt19937 dice(5);
  const auto one_of = [&](const Strings& choices) { return choices[dice() % choices.size()]; };
  for (int round = 0; round < 60; ++round) {
    const Strings overrides{"nodes=" + one_of({"12", "16", "24", "48"}),
                            "batch.global=" + one_of({"auto", "384"}),
                            "model.sequence=" + one_of({"2048", "8192", "32768"})};
    const TrainingJob job =
        model_job(one_of({"llama3-8b", "llama3-70b", "qwen3-32b", "qwen3-30b-a3b"}), overrides);
    SCOPED_TRACE(job.name + " " + join(overrides, " "));
    expect_megatron_allows(job, choose_layout(job));
  }
}

TEST(Models, VirtualStagesAreNotChosenForCheckpointsOfTheOlderFormat) {
  EXPECT_GT(choose_layout(model_job("qwen3-32b")).virtual_stages, 1);
  for (const char* setting : {"megatron.ckpt-format=torch", "training.from_checkpoint=/base"})
    EXPECT_EQ(choose_layout(model_job("qwen3-32b", {setting})).virtual_stages, 1) << setting;
}

TEST(Models, AFlagThatIsNotKnownStopsTheEstimatesUnlessItIsOffOrVouchedFor) {
  const TrainingJob job = model_job("qwen3-30b-a3b", {"megatron.moe-layer-freq=2"});
  EXPECT_EQ(job.model.unknown_keys, Strings{"megatron.moe-layer-freq"});
  EXPECT_EQ(flops_per_token_of(job.model), 0);
  EXPECT_TRUE(contains(refusal_of(job), "model.unchanged_by=[megatron.moe-layer-freq]"));
  EXPECT_EQ(refusal_of(model_job("llama3-8b", {"megatron.multi-latent-attention=false"})), "");
  EXPECT_EQ(refusal_of(model_job("llama3-8b", {"megatron.mine=1", "model.unchanged_by=[megatron.mine]"})),
            "");
  EXPECT_NE(refusal_of(model_job("mpt-7b", {"foundry.model.tie_word_embeddings=false"})), "");
}

TEST(Models, AFlagThatChangesOnlyTheCostIsNoted) {
  const TrainingJob job = model_job("qwen3-8b", {"megatron.fp8-format=hybrid"});
  EXPECT_EQ(refusal_of(job), "");
  EXPECT_TRUE(contains(join(model_notes(job.settings, job.framework), "\n"), "megatron.fp8-format"));
  EXPECT_EQ(model_notes(model_job("qwen3-8b").settings, job.framework), Strings());
}

}  // namespace
}  // namespace muster::train::train_models_test
