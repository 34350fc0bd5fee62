// muster llm plan, serve and balance

#include "cli/options/llm.hpp"
#include "cli/options/output.hpp"
#include "util/input/durations.hpp"

namespace muster::cli {
namespace {

Option no_key_option(bool& no_key) {
  return {"--no-api-key", "",
          "Let in anyone who reaches the port; otherwise a key is made, unless on loopback", &no_key};
}

void refuse_both_key_options(const std::string& api_key_file, bool no_key) {
  if (no_key && !api_key_file.empty()) throw InputError("give --api-key-file or --no-api-key, not both");
}

TypedValue bind_address(std::string& host) {
  return {[&host](std::string_view /*option*/, const std::string& text) {
    const bool is_bare_ipv6 = contains(text, ":") && text[0] != '[';
    host = parse_listen_address(is_bare_ipv6 ? "[" + text + "]" : text, 1).host;
  }};
}

struct LlmPlanArguments : llm::PlanCommand {
  Options options() {
    return Options{{"MODEL", "", "A GGUF file, its URL, or a known name", &model, true},
                   {"--quant", "TYPE", "The quantisation of a model that is given by name (default: Q4_K_M)",
                    &quant}} +
           model_fit_options(gpus, fit, program) +
           Options{{"--root", "DIR", "Find the GPUs in the sys/ under this folder", &root},
                   format_option(json),
                   output_option(output)};
  }

  int run() const { return llm::run_plan(*this) ? 0 : 1; }
};

struct ServeArguments : llm::ServeCommand {
  cluster::TargetArguments targets;

  Options options() {
    return Options{
               {"MODEL", "", "The GGUF file, at the same path on every node", &serving.model_path},
               {.names = "ARGUMENT",
                .help = "After --: more arguments for llama-server",
                .target = &service.arguments,
                .blank = Option::Blank::empty_allowed},
               {"--yes", "", "Carry out the plan; without it, the plan is only shown", &yes},
               {"--stop", "", "Stop and remove the servers", &stop},
               {"--bind", "ADDRESS", "Listen here (default: 127.0.0.1 on this machine, 0.0.0.0 on others)",
                bind_address(service.bind)},
               {"--api-key-file", "FILE", "A file on the nodes with the keys that clients must give",
                &service.api_key_file},
               no_key_option(no_key),
               {"--run-as", "USER", "The account of the system unit (default: the one that logs in)",
                &service.run_as},
               {"--user-unit", "", "Use the user's own systemd, which needs no root", &service.user_unit},
               {"--wait", "TIME", "How long a server may take to load (default: 15m)",
                duration_in(serving.load_timeout, 1s, 24h)}} +
           model_fit_options(serving.gpus, serving.fit, service.program) + server_options(service, targets) +
           Options{format_option(json), output_option(output)};
  }

  int run() const {
    refuse_both_key_options(service.api_key_file, no_key);
    if (serving.model_path.empty() && !stop)
      throw InputError("which model? Give its GGUF file, as it is on the nodes");
    return llm::run_serve(*this, cluster::Targets(targets));
  }
};

struct BalanceArguments : llm::BalanceCommand {
  cluster::TargetArguments targets;

  Options options() {
    return Options{{"SERVER", "", "HOST:PORT of a server, instead of nodes or beside them",
                    comma_list(addresses)},
                   {"--listen", "HOST:PORT", "Where nginx listens (default: 127.0.0.1:8000)",
                    listen_address(listen)},
                   {"--timeout", "TIME", "How long a server may be silent on a request (default: 1h)",
                    checked_by(require_unit, duration_in(timeout, 5s, 24h))},
                   {"--api-key-file", "FILE",
                    "The keys that clients must give; the servers must take them too", &api_key_file},
                   no_key_option(no_key),
                   {"--site", "", "Write a file for conf.d, not a whole nginx.conf", &site},
                   {"--install", "",
                    "Put the configuration in this machine's /etc/nginx/conf.d, and reload nginx", &install},
                   {"--yes", "", "With --install: carry out the plan; without it, the plan is only shown",
                    &yes}} +
           server_options(service, targets) + Options{format_option(json), output_option(output)};
  }

  int run() const {
    refuse_both_key_options(api_key_file, no_key);
    return llm::run_balance(*this, cluster::Targets(targets));
  }
};

}  // namespace

Command llm_command() {
  return {
      .name = "llm",
      .summary = "Fit a model to GPUs, serve it with llama.cpp, and balance the nodes with nginx",
      .examples = {"muster llm plan qwen2.5-72b --gpus 5x24GiB"},
      .commands = {
          make_command<LlmPlanArguments>(
              "plan", "Work out whether a model fits the GPUs, and the llama-server command that runs it",
              {"muster llm plan qwen3-next-80b --ctx 131072 --gpus 5x24GiB",
               "muster llm plan qwen2.5-72b --quant Q6_K --gpus 2x80GiB"}),
          make_command<ServeArguments>(
              "serve",
              "Start llama-server on each node, under systemd or the scheduler, and wait until it is healthy",
              {"muster llm serve /models/qwen2.5-72b-Q4_K_M.gguf --hosts 'gpu[1-4]' --ctx 32768 --yes",
               "muster llm serve /models/qwen2.5-72b-Q4_K_M.gguf --slurm --partition gpu -- --threads 8",
               "muster llm serve --stop --hosts 'gpu[1-4]' --yes"}),
          make_command<BalanceArguments>(
              "balance", "Write and validate an nginx configuration that spreads requests over the nodes",
              {"muster llm balance 10.0.0.1:8080 10.0.0.2:8080 -o nginx.conf",
               "sudo muster llm balance --hosts 'gpu[1-4]' --listen 0.0.0.0:8000 --install --yes"})}};
}

}  // namespace muster::cli
