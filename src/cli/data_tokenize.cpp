// muster data tokenize

#include "cli/options/output.hpp"
#include "cli/options/targets.hpp"
#include "config/cluster_file.hpp"
#include "util/byte_size.hpp"
#include "workflows/data/tokenize_command.hpp"

namespace muster::cli {
namespace {

/// A line break is a usual separator of documents.
Option separator_option(std::string name, std::string help, std::string& text) {
  return {.names = std::move(name),
          .value = "TEXT",
          .help = std::move(help),
          .target = &text,
          .blank = Option::Blank::spaces_allowed};
}

TypedValue drop_rule(data::DocumentFilter& filter) {
  const auto add = [&filter](std::string_view option, const std::string& text) {
    if (before(text, "=").empty() || !contains(text, "="))
      throw InputError(fmt("{} takes FIELD=VALUE, not '{}'", option, printable(text)));
    filter.drops.push_back({std::string(before(text, "=")), std::string(after(text, "="))});
  };
  return {add, true};
}

struct TokenizeArguments : data::TokenizeCommand {
  std::optional<size_t> sample_tokens;
  std::optional<size_t> shard_bytes;
  TargetSpec given;
  std::string config;
  bool slurm = false;
  bool kube = false;
  bool no_wait = false;

  Options options() {
    return Options{
               {"INPUT", "", "Parquet or JSON Lines (plain, gzip, zstd): files, folders or patterns",
                &tokenize.inputs, true},
               {"--tokenizer", "T", "A tokenizer.json, a tokenizer's folder, or a name on the Hub",
                &tokenize.tokenizer, true},
               {"--to", "FORMAT", "megatron or mds", choice_of<data::DatasetFormat>(tokenize.output.layout),
                true},
               {"-o,--output", "OUT", "megatron: the prefix of OUT.bin and OUT.idx; mds: a folder",
                &tokenize.output.path, true},
               {"--json-key", "KEY", "The key or column of the text (default: text)",
                &tokenize.selection.key},
               {"--drop", "FIELD=VALUE",
                "Leave out the documents whose field has this value. Write a.b for a nested field",
                drop_rule(tokenize.selection)},
               {"--skip-bad", "", "Count and list bad lines, instead of stopping at the first",
                &tokenize.skip_bad},
               {"--overwrite", "", "Replace existing output", &tokenize.overwrite},
               {"--threads", "N",
                "How many threads to use (default: one for each available CPU, or 8 for each part under a "
                "scheduler)",
                whole_number_in(tokenize.threads, 1, 1024)},
               {"--checkpoint-every", "TIME", "Save progress this often (default: 10s)",
                duration_in(tokenize.checkpoint_interval, 1ms, 24h)},
               {"--append-eod", "", "megatron: end each document with the tokenizer's eos_token",
                &tokenize.append_eod},
               separator_option("--eod-text", "megatron: end it with this token instead", tokenize.eod_text),
               {"--concat-tokens", "N", "mds: the tokens in a sample (default: 2048)",
                whole_number_in(sample_tokens, 1, 1e7)},
               separator_option("--eos-text", "mds: put this after each document", tokenize.eos_text),
               separator_option("--bos-text", "mds: put this before each document", tokenize.bos_text),
               {"--compression", "NAME", "mds: zstd or gz, with an optional :LEVEL (default: none)",
                &tokenize.mds.compression},
               {"--shard-bytes", "N",
                "mds: the most bytes in a shard, before compression (default: 67108864)",
                bytes_in(shard_bytes, 260, 4e9)},
               {"--parts", "N",
                "Split the input equally into N datasets (default under a scheduler: one for each 8 GB)",
                whole_number_in(parts, 1, 99999)},
               {"--part", "I", "Make only this part, counted from 0", whole_number_in(only_part, 0, 99998)},
               {"--slurm", "", "Make the parts in a job array", &slurm},
               {"--partition", "NAME", "Slurm's partition", &given.partition}} +
           slurm_access_options(given.slurm) +
           Options{{"--sbatch", "OPTION", "A further option for sbatch, as --sbatch=--time=2:00:00",
                    &scale.sbatch},
                   {"--kube", "", "Make the parts in an indexed Job", &kube},
                   {"--image", "IMAGE", "Kubernetes: an image with muster on its PATH", &scale.image},
                   {"--volume", "CLAIM:PATH",
                    "Kubernetes: the claim that holds the data, and its path. Give only PATH for a folder "
                    "that the nodes have mounted",
                    &scale.volumes},
                   {"--namespace", "NAME", "Kubernetes' namespace", &given.name_space},
                   {"--queue", "NAME", "Kueue's LocalQueue", &given.queue},
                   {"--at-once", "N", "The most parts that the scheduler runs at a time",
                    whole_number_in(scale.at_once, 1, 1e5)},
                   {"--yes", "", "Submit the job", &scale.yes},
                   {"--no-wait", "", "Do not wait for the job", &no_wait},
                   config_option(config),
                   format_option(json)};
  }

  void validate_combination() const {
    const auto only_with = [](bool holds, bool any_given, std::string_view names, std::string_view needed) {
      if (any_given && !holds) throw InputError(fmt("{} can only be used with {}", names, needed));
    };
    const bool mds = tokenize.output.layout == data::DatasetFormat::mds;
    only_with(!mds, tokenize.append_eod, "--append-eod", "--to megatron; mds takes --eos-text");
    only_with(tokenize.append_eod, !tokenize.eod_text.empty(), "--eod-text", "--append-eod");
    only_with(mds,
              sample_tokens || shard_bytes ||
                  !(tokenize.eos_text + tokenize.bos_text + tokenize.mds.compression).empty(),
              "--concat-tokens, --eos-text, --bos-text, --compression and --shard-bytes", "--to mds");
    only_with(slurm, !given.partition.empty() || !scale.sbatch.empty(), "--partition and --sbatch",
              "--slurm");
    only_with(slurm, !(given.slurm.account + given.slurm.qos + given.slurm.reservation).empty(),
              "--account, --qos and --reservation", "--slurm");
    only_with(kube, !(scale.image + given.name_space + given.queue).empty() || !scale.volumes.empty(),
              "--image, --volume, --namespace and --queue", "--kube");
    only_with(slurm || kube, no_wait || scale.at_once > 0, "--at-once and --no-wait", "--slurm or --kube");
    only_with(parts > 0 && !slurm && !kube, only_part.has_value(), "--part", "--parts, and no scheduler");
    if (slurm && kube) throw InputError("choose one of --slurm and --kube");
    if (only_part && *only_part >= parts)
      throw InputError(fmt("--part takes a whole number from 0 to {}; not '{}'", parts - 1, *only_part));
    if (!mds && tokenize.output.path.ends_with('/'))
      throw InputError(fmt("-o must end in a name, such as {}corpus", tokenize.output.path));
  }

  int run() {
    validate_combination();
    data::MdsOptions& mds = tokenize.mds;
    if (lower(mds.compression) == "none") mds.compression.clear();
    mds.sample_tokens = sample_tokens.value_or(mds.sample_tokens);
    mds.shard_bytes = shard_bytes.value_or(mds.shard_bytes);
    if (const size_t one_sample = (mds.sample_tokens * 4) + 256; shard_bytes && *shard_bytes < one_sample)
      throw InputError(fmt("--shard-bytes takes a size from {}, which holds one sample",
                           byte_size_text(static_cast<double>(one_sample))));
    scale.wait = !no_wait;
    if (slurm || kube) {
      scale.target = cluster::with_overrides(config::load_cluster(config).targets, given);
      scale.target.via = slurm ? Backend::slurm : Backend::kube;
    }
    data::run_tokenize(*this);
    return 0;
  }
};

}  // namespace

Command tokenize_command() {
  return make_command<TokenizeArguments>(
      "tokenize", "Turn JSON Lines or Parquet into Megatron's or Streaming's training files",
      {"muster data tokenize c4 --tokenizer openai-community/gpt2 --to megatron --append-eod -o corpus",
       "muster data tokenize c4 --tokenizer EleutherAI/gpt-neox-20b --to mds --eos-text '<|endoftext|>' "
       "-o c4-mds/train",
       "muster data tokenize slimpajama --tokenizer gpt2 --to megatron -o /data/corpus --slurm --parts "
       "100 --yes"});
}

}  // namespace muster::cli
