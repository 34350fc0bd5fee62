#include "workflows/llm/serve.hpp"

#include <mutex>
#include <nlohmann/json.hpp>

#include "util/clock.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "workflows/llm/api_key.hpp"
#include "workflows/llm/requests.hpp"

namespace muster::llm {
namespace {

constexpr size_t nodes_at_once = 64;

/// Calls `work` for each node that has not failed.
void for_each_live(std::vector<Deployment>& deployments, const std::function<void(Deployment&)>& work) {
  at_once(deployments.size(), nodes_at_once, [&](size_t index) {
    Deployment& deployment = deployments[index];
    if (deployment.outcome == DeploymentState::planned) deployment.attempt([&] { work(deployment); });
  });
}

std::vector<Deployment> survey(const Launcher& launcher) {
  std::vector<Deployment> deployments;
  for (const ServerHost& host : launcher.hosts())
    deployments.push_back({host, host.url(launcher.service().port)});
  for_each_live(deployments, [&](Deployment& deployment) { launcher.find_server(deployment.host); });
  return deployments;
}

/// The GPUs to plan for.
Expected<std::vector<Gpu>> choose_gpus(const ServeOptions& serving, const Deployment& deployment) {
  const auto& seen = deployment.launch.facts.gpus;
  if (!serving.gpus && (!seen || seen->empty()))
    return as_error(
        "its llama-server lists no GPU; check its build and `muster check`, or add --gpus none to use the "
        "CPU");
  std::vector<Gpu> gpus = serving.gpus ? *serving.gpus : *seen;
  if (!seen) return gpus;
  if (seen->size() < gpus.size())
    return as_error(fmt("its llama-server lists {}, not {}", count_of(seen->size(), "GPU"), gpus.size()));
  for (size_t index = 0; index < gpus.size(); ++index) {
    gpus[index].device = (*seen)[index].device;
    gpus[index].memory = std::min(gpus[index].memory, (*seen)[index].memory);
    // The server that is being replaced gives its memory back.
    if (deployment.host.running) gpus[index].used = 0;
  }
  return gpus;
}

void add_service(const Service& service, ServerLaunch& launch) {
  Strings& command = launch.command;
  command.insert(command.end(),
                 {"--host", service.bind, "--port", std::to_string(service.port), "--metrics"});
  if (!service.api_key_file.empty()) command.insert(command.end(), {"--api-key-file", service.api_key_file});
  command.insert(command.end(), service.arguments.begin(), service.arguments.end());
}

/// A healthy server may still be another one than was planned.
void compare_with_plan(const Service& service, Deployment& deployment) {
  const std::string url = deployment.url + "/props";
  // A wrapper around llama-server may not pass its environment on.
  if (!service.api_key.empty() && send({.url = url}).ok())
    return deployment.settle(DeploymentState::failed,
                             "it answers without its key; stop it, and have --server pass on $LLAMA_API_KEY");
  const bool has_file = !service.api_key_file.empty() && read_file(service.api_key_file);
  const HttpResponse reply =
      send({.url = url, .api_key = has_file ? read_api_keys(service.api_key_file).front() : service.api_key});
  const Json props = reply.ok() ? parse_json_or_null(reply.body) : Json();
  const double context = number_of(member(member(props, "default_generation_settings"), "n_ctx"));
  const std::string path = text_in(props, "model_path");
  const double planned = deployment.plan->settings.context;
  deployment.outcome = DeploymentState::healthy;
  if (context == 0) {
    deployment.detail +=
        fmt("; its context could not be read back{}", reply.ok() ? "" : " (" + describe_failure(reply) + ")");
  } else if (!path.empty() && base_name(path) != printable(base_name(deployment.launch.model_path))) {
    deployment.settle(DeploymentState::failed,
                      fmt("the server at {} has another model, {}", deployment.url, path));
  } else if (context < planned) {
    deployment.settle(DeploymentState::failed,
                      fmt("it serves a context of {:.0f} tokens, not the planned {:.0f}", context, planned));
  }
}

/// One look at a server that is not yet healthy.
void look_at(const Launcher& launcher, Deployment& deployment, bool last_look) {
  using enum ServerState::Phase;
  const ServerState state = launcher.state(deployment.host);
  if (state.phase == dead)
    return deployment.settle(DeploymentState::failed, "the server ended: " + state.detail);
  const HttpResponse health =
      state.phase == starting ? HttpResponse{.error = "not started"} : ask_health(deployment.url);
  if (health.ok()) return compare_with_plan(launcher.service(), deployment);
  if (state.phase == healthy && health.status == 0 && !interrupted()) {
    deployment.outcome = DeploymentState::healthy;
    deployment.detail += fmt("; it answers on the node, but not from here ({})", describe_failure(health));
  } else if (interrupted()) {
    deployment.settle(DeploymentState::unknown, "interrupted before it was healthy; it is still loading");
  } else if (last_look) {
    deployment.settle(
        DeploymentState::failed,
        "not healthy in time: " + (state.detail.empty() ? describe_failure(health) : state.detail));
  }
}

/// Another server's answers would be taken for those of ours, which could not even listen.
void require_free_port(const std::string& url) {
  if (ask_health(url).status != 0)
    throw std::runtime_error(fmt("something else answers at {}; choose another --port", url));
}

void take_result(const cluster::StepResult& result, Deployment& deployment) {
  using enum cluster::StepResult::State;
  if (result.state == failed) return deployment.settle(DeploymentState::failed, result.error);
  if (result.state == not_run)
    return deployment.settle(DeploymentState::unknown, "interrupted before it was changed");
  deployment.changed = true;
  if (!deployment.plan) deployment.outcome = DeploymentState::stopped;
}

}  // namespace

void Deployment::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    settle(DeploymentState::unknown, error.what());
  }
}

ModelOnNodes::ModelOnNodes(std::string path) : path_(std::move(path)) {
  if (Path(path_).exists()) source_ = {read_gguf(path_, fetch_from_disk)};
}

const ModelSource& ModelOnNodes::source(const ServerHost& host) {
  const std::scoped_lock lock(mutex_);
  if (!source_ && !host.shell)
    throw InputError(
        fmt("{} must be readable here too, for its header; its first 32 MiB will do", printable(path_)));
  if (!source_) source_ = {read_gguf(path_, fetch_through(host.shell.value()))};
  return *source_;
}

void plan_on_host(const Launcher& launcher, const ServeOptions& serving, ModelOnNodes& model,
                  Deployment& deployment) {
  if (!deployment.host.error.empty())
    return deployment.settle(DeploymentState::unknown, deployment.host.error);
  ServerLaunch& launch = deployment.launch;
  launch.facts = launcher.facts(deployment.host, serving.model_path);
  if (!launch.facts.problem.empty()) return deployment.settle(DeploymentState::failed, launch.facts.problem);
  if (!launch.facts.has_model)
    return deployment.settle(DeploymentState::failed, "it cannot read " + printable(serving.model_path));
  const auto gpus = choose_gpus(serving, deployment);
  if (!gpus) return deployment.settle(DeploymentState::failed, gpus.error());

  const ModelSource& source = model.source(deployment.host);
  const ModelPlan& plan =
      deployment.plan.emplace(plan_model(source, *gpus, serving.fit, launch.facts.server));
  deployment.detail = headline(plan);
  if (!plan.layout.fits) return deployment.settle(DeploymentState::failed, headline(plan));
  launch.command = plan.command;
  launch.model_path = source.header.path;
  launch.gpus = gpus->size();
  add_service(launcher.service(), launch);
}

std::vector<Deployment> plan_serving(const Launcher& launcher, const ServeOptions& serving) {
  ModelOnNodes model(serving.model_path);
  std::vector<Deployment> deployments = survey(launcher);
  for_each_live(deployments, [&](Deployment& deployment) {
    plan_on_host(launcher, serving, model, deployment);
    if (deployment.outcome != DeploymentState::planned) return;
    const ServerHost& host = deployment.host;
    deployment.definition = launcher.definition(host, deployment.launch);
    if (host.running && host.fingerprint == fingerprint_of(deployment.definition)) return;
    deployment.step = launcher.start(host, deployment.definition);
    if (!host.running) deployment.step->work = [url = deployment.url] { require_free_port(url); };
  });
  return deployments;
}

std::vector<Deployment> plan_stopping(const Launcher& launcher) {
  std::vector<Deployment> deployments = survey(launcher);
  for_each_live(deployments, [&](Deployment& deployment) {
    if (deployment.host.job.empty())
      return deployment.settle(DeploymentState::stopped, "no server that muster started is there");
    deployment.step = launcher.stop(deployment.host);
    deployment.detail = deployment.step->detail;
  });
  return deployments;
}

void deploy(const Launcher& launcher, std::vector<Deployment>& deployments, cluster::PlanOptions options,
            Seconds load_timeout) {
  cluster::Plan plan;
  for (const Deployment& deployment : deployments) {
    if (deployment.step) plan.push_back(*deployment.step);
  }
  options.most_failures_in_a_row = plan.size();
  options.at_once = nodes_at_once;
  const std::vector<cluster::StepResult> results = cluster::confirm_and_apply(plan, options);
  if (!options.yes) return;
  auto result = results.begin();
  for (Deployment& deployment : deployments) {
    if (deployment.step) take_result(*result++, deployment);
  }
  const auto look_at_all = [&](bool last_look) {
    for_each_live(deployments, [&](Deployment& deployment) { look_at(launcher, deployment, last_look); });
    return std::ranges::count(deployments, DeploymentState::planned, &Deployment::outcome) == 0;
  };
  if (!wait_until([&] { return look_at_all(false); }, load_timeout, {200ms, 3s, 1.3})) look_at_all(true);
}

}  // namespace muster::llm
