// muster data fetch, merge and verify. For most of them -o names the data, so their reports go to standard
// output.

#include <algorithm>

#include "cli/options/output.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/hub/fetch.hpp"
#include "workflows/data/parts.hpp"
#include "workflows/data/reports.hpp"
#include "workflows/data/stored.hpp"
#include "workflows/data/verify.hpp"

namespace muster::cli {
namespace {

struct FetchArguments : data::FetchOptions {
  std::string tokenizer_name;
  bool json = false;

  Options options() {
    return {
        {"DATASET", "", "c4, fineweb-edu, slimpajama, or a repository's id", &name},
        {"--tokenizer", "ID", "Fetch this model's tokenizer instead", &tokenizer_name},
        {"-o,--output", "DIR", "The folder to fetch into", &folder},
        {"--limit", "N", "Fetch only the first N files", whole_number_in(limit, 1, 1e9)},
        {"--split", "NAME",
         "The split of a named corpus: train (default), validation, test, or a sample such as sample-10BT",
         &split},
        {"--repo", "ID", "Take a named corpus from this mirror", &mirror},
        {"--include", "GLOB", "Fetch only the files whose paths match; may be repeated", &include},
        {"--revision", "REV", "A branch, tag or commit (default: main)", &revision},
        {"--list", "", "List the files and fetch nothing", &list_only},
        {"--connections", "N", "How many files to fetch at a time (default: 8)",
         whole_number_in(download.connections, 1, 256)},
        {"--retries", "N", "How often to retry a request that makes no progress (default: 6)",
         whole_number_in(download.retries, 0, 100)},
        {"--overwrite", "", "Replace files that differ from the repository's", &download.overwrite},
        format_option(json)};
  }

  int run() {
    if (name.empty() == tokenizer_name.empty()) throw InputError("name either a dataset or a --tokenizer");
    if (folder.empty() && !list_only) throw InputError("name the folder to fetch into with -o");
    tokenizer = !tokenizer_name.empty();
    if (tokenizer) name = tokenizer_name;
    catch_interrupts();
    const data::Fetched fetched = data::fetch(*this);
    print_result([&](Output& out) { data::write_fetched(fetched, json, out); });
    return 0;
  }
};

struct MergeArguments {
  Strings parts;
  std::string output;
  bool overwrite = false;
  bool json = false;

  Options options() {
    return {{"PART", "", "Prefixes, Streaming folders, blend files, or folders of parts", &parts, true},
            {"-o,--output", "OUT", "The prefix or folder to write", &output, true},
            {"--overwrite", "", "Replace existing output", &overwrite},
            format_option(json)};
  }

  int run() const {
    catch_interrupts();
    const data::Dataset merged = data::merge(parts, output, overwrite);
    print_result([&](Output& out) { data::write_merged(merged, json, out); });
    return 0;
  }
};

struct VerifyArguments : data::VerifyOptions {
  Strings datasets;
  OutputArguments output;

  Options options() {
    return Options{{"DATASET", "", "Prefixes, Streaming folders, blend files, or folders of parts", &datasets,
                    true},
                   {"--tokenizer", "T",
                    "The tokenizer for checking ids and decoding samples (default: the one that made the "
                    "dataset)",
                    &tokenizer},
                   {"--vocab-size", "N", "Require every token id to be below this",
                    whole_number_in(vocabulary, 1, 2e9)},
                   {"--samples", "N", "How many samples to decode (default: 3)",
                    whole_number_in(samples, 0, 1000)}} +
           output.options();
  }

  int run() const {
    std::vector<data::DatasetVerdict> verdicts;
    write_to(output.path, [&](Output& out) {
      verdicts = data::verify(datasets, *this);
      data::write_verdicts(verdicts, output.json, out);
    });
    return std::ranges::all_of(verdicts,
                               [](const data::DatasetVerdict& each) { return each.problem.empty(); })
               ? 0
               : 1;
  }
};

}  // namespace

Command data_command() {
  return {
      .name = "data",
      .summary = "Fetch and tokenize training data",
      .examples =
          {"muster data fetch c4 --limit 2 -o c4",
           "muster data tokenize c4 --tokenizer openai-community/gpt2 --to megatron --append-eod -o corpus"},
      .commands = {
          make_command<FetchArguments>("fetch", "Download a dataset or a tokenizer from the Hugging Face Hub",
                                       {"muster data fetch c4 --limit 2 -o c4",
                                        "muster data fetch --tokenizer openai-community/gpt2 -o gpt2"}),
          tokenize_command(),
          make_command<MergeArguments>(
              "merge", "Join datasets of one format into one",
              {"muster data merge corpus.blend -o corpus", "muster data merge books code -o both"}),
          make_command<VerifyArguments>(
              "verify", "Check a dataset's structure and token range, count it, and decode samples",
              {"muster data verify corpus",
               "muster data verify c4-mds/train --tokenizer EleutherAI/gpt-neox-20b"})}};
}

}  // namespace muster::cli
