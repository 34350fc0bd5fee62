// muster llm serve

#include <algorithm>

#include "util/destination.hpp"
#include "util/interrupt.hpp"
#include "workflows/llm/api_key.hpp"
#include "workflows/llm/commands.hpp"

namespace muster::llm {
namespace {

void validate_serving(const ServeCommand& command, const cluster::Targets& targets) {
  const Service& service = command.service;
  if (!service.run_as.empty()) validate_host_name(service.run_as);
  for (const std::string& argument : service.arguments) {
    if (before(argument, "=") == "--api-key")
      throw InputError("a key in a command is seen by every user; use --api-key-file");
    if (printable(argument, 1 << 16) != argument)
      throw InputError(fmt("'{}' has a control character or is too long for a command", printable(argument)));
  }
  if ((service.user_unit || !service.run_as.empty()) && is_scheduler(targets.backend()))
    throw InputError("--user-unit and --run-as go with systemd, not with a scheduler");
  if (!targets.is_kube() || command.stop) return;
  // The cluster file's image is the probe's.
  const std::string& image = targets.spec().image;
  if (!command.serving.gpus || image.empty() || image == targets.cluster().targets.image)
    throw InputError("with --kube, give llama.cpp's --image and each node's --gpus, such as 5x24GiB");
}

/// llama-server's own arguments count too.
bool servers_need_own_key(const ServeCommand& command, const Service& planned) {
  const auto passes = [&](std::string_view option) {
    return std::ranges::any_of(planned.arguments,
                               [&](const std::string& argument) { return before(argument, "=") == option; });
  };
  if (command.stop || command.no_key || !planned.api_key_file.empty() || passes("--api-key-file"))
    return false;
  return !ListenAddress{planned.bind}.loopback() || passes("--host");
}

}  // namespace

int run_serve(ServeCommand command, const cluster::Targets& targets) {
  command.serving.model_path = command.stop ? "" : path_on_nodes(command.serving.model_path, targets);
  command.service.api_key_file = path_on_nodes(command.service.api_key_file, targets);
  if (contains(command.service.program, "/"))
    command.service.program = path_on_nodes(command.service.program, targets);
  validate_serving(command, targets);

  const auto launcher = make_launcher(command.service, targets);
  const Service& planned = launcher->service();
  if (servers_need_own_key(command, planned)) launcher->require_key(own_key(planned.name));
  auto deployments = command.stop ? plan_stopping(*launcher) : plan_serving(*launcher, command.serving);
  const auto has_a_plan = [](const Deployment& deployment) { return deployment.plan.has_value(); };
  if (!planned.api_key.empty() && std::ranges::any_of(deployments, has_a_plan))
    tell_of_own_key(planned.name, command.yes || own_key_file(planned.name).exists());
  write_to(command.output, [&](Output& out) {
    if (command.yes && !planned.api_key.empty()) store_own_key(planned.name, planned.api_key);
    catch_interrupts();
    // One report serves as the plan and as the result.
    const auto show = [&] {
      if (!command.yes) write_deployments(deployments, command.json, out);
    };
    const auto say = [&](std::string_view text) {
      if (!command.json && !command.yes) out << "\n" << text;
    };
    deploy(*launcher, deployments, {.yes = command.yes, .say = say, .show = show},
           command.serving.load_timeout);
    if (command.yes) write_deployments(deployments, command.json, out);
  });
  return exit_code_of(deployments);
}

}  // namespace muster::llm
