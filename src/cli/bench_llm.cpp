// muster bench llm

#include <set>

#include "cli/options/llm.hpp"
#include "cli/options/output.hpp"
#include "util/http/url.hpp"

namespace muster::cli {
namespace {

struct BenchLlmArguments : llm::BenchCommand {
  Strings concurrency;
  double tolerance_percent = 10;
  cluster::TargetArguments targets;
  ReportArguments report;

  Options options() {
    return Options{
               {"--model", "MODEL",
                "The model that is served. If it is a GGUF file, a node with no server starts one for the "
                "benchmark",
                &load.model},
               {"--url", "URL", "The balancer, or any OpenAI-style server; may be repeated", &urls},
               {"--concurrency", "N,..",
                "Also measure with this many requests at once, after one at a time (default: 4)",
                comma_list(concurrency)},
               {"--requests", "N",
                "How many requests to send at each concurrency (default: 4 from each client, and at least 5)",
                whole_number_in(load.requests, 1, 100000)},
               {"--prompt-tokens", "N", "The length of each prompt (default: 512)",
                whole_number_in(load.prompt_tokens, 1, 1 << 20)},
               {"--tokens", "N", "The length of each reply (default: 128)",
                whole_number_in(load.tokens, 2, 1 << 17)},
               {"--tolerance", "PERCENT",
                "Call a node slow when it is this far below the others (default: 10)",
                number_in_range(tolerance_percent, 1, 99)},
               {"--timeout", "TIME", "How long one request, or loading a model, may take (default: 10m)",
                duration_in(load.timeout, 100ms, 24h)},
               {"--api-key-file", "FILE",
                "Send the API key in this local file (default, for nodes: the one that `llm serve` made)",
                &api_key_file},
               {"--root", "DIR", "Read AMD GPUs' power from the sys/ under this folder of each node",
                &load.root}} +
           model_fit_options(gpus, fit, service.program) + server_options(service, targets) +
           report.options();
  }

  int run() {
    load.tolerance = tolerance_percent / 100;
    std::set<size_t> levels{1};
    for (const std::string& level : concurrency)
      levels.insert(static_cast<size_t>(parse_whole_value("--concurrency", level, 1, 512)));
    if (!concurrency.empty()) load.concurrency = {levels.begin(), levels.end()};
    for (const std::string& url : urls) {
      if (!is_url(url)) throw InputError("--url takes an address such as http://127.0.0.1:8000");
    }
    const cluster::Targets nodes(targets);
    const auto output = report.open();
    const llm::BenchResult result = llm::run_bench(*this, nodes);
    return output->deliver(result.run,
                           [&](Output& out) { llm::write_bench(result.targets, result.run, out); });
  }
};

}  // namespace

Command bench_llm_command() {
  return make_command<BenchLlmArguments>(
      "llm", "Measure the speed, latency and efficiency of model servers, and find the slow ones",
      {"muster bench llm --url http://127.0.0.1:8000",
       "muster bench llm --model qwen2.5-72b --hosts 'gpu[1-4]' --url http://127.0.0.1:8000 --concurrency "
       "4,16"});
}

}  // namespace muster::cli
