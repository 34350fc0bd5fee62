// muster llm balance

#include "util/console.hpp"
#include "util/destination.hpp"
#include "util/folders.hpp"
#include "util/json_writer.hpp"
#include "util/private_file.hpp"
#include "workflows/llm/api_key.hpp"
#include "workflows/llm/commands.hpp"

namespace muster::llm {
namespace {

std::vector<ListenAddress> servers_to_balance(const BalanceCommand& command,
                                              const cluster::Targets& targets) {
  const int port = command.service.port;
  std::vector<ListenAddress> servers;
  for (const std::string& address : command.addresses) {
    const std::string_view bare = address.starts_with("http://") ? after(address, "://") : address;
    servers.push_back(parse_listen_address(before(bare, "/"), port));
  }
  if (!servers.empty() && targets.is_local()) return servers;
  const auto launcher = make_launcher(command.service, targets);
  for (const ServerHost& host : launcher->hosts()) servers.push_back({host.address, port});
  return servers;
}

bool balancer_needs_own_key(const BalanceCommand& command) {
  return !command.no_key && command.api_key_file.empty() && !command.listen.loopback();
}

/// The key is the one that `llm serve` gave the servers of this name, so a client needs only one.
void choose_keys(const BalanceCommand& command, Balancer& balancer) {
  if (!command.api_key_file.empty()) balancer.keys = read_api_keys(command.api_key_file);
  if (balancer_needs_own_key(command)) balancer.keys = {own_key(balancer.name)};
  if (balancer.keys.empty()) return;
  balancer.key_rules_file = command.install ? installed_key_rules_file(balancer)
                                            : absolute(own_key_file(balancer.name).str() + ".nginx");
}

void store_keys(const BalanceCommand& command, const Balancer& balancer) {
  if (balancer_needs_own_key(command)) {
    if (!command.install || command.yes) store_own_key(balancer.name, balancer.keys.front());
    tell_of_own_key(balancer.name, own_key_file(balancer.name).exists());
  }
  if (!command.install && !balancer.keys.empty())
    write_private_file(Path(balancer.key_rules_file), key_rules(balancer));
}

void write_balancer_json(const Balancer& balancer, const Validation& validation,
                         const std::string& configuration, bool changed, Output& out) {
  JsonWriter json(out);
  json.object([&] {
    json.field("format", 1);
    json.field("url", "http://" + balancer.listen.text());
    json.field("validated", validation.valid.has_value());
    json.field("detail", validation.detail);
    json.field("changed", changed);
    json.field("configuration", configuration);
  });
  out << "\n";
}

}  // namespace

int run_balance(const BalanceCommand& command, const cluster::Targets& targets) {
  Balancer balancer{.name = command.service.name,
                    .listen = command.listen,
                    .servers = servers_to_balance(command, targets),
                    .timeout = command.timeout};
  choose_keys(command, balancer);
  const std::string configuration =
      command.site || command.install ? site_configuration(balancer) : whole_configuration(balancer);
  const Validation validation = validate(balancer);
  if (validation.valid == false) throw std::runtime_error(validation.detail);
  cluster::Plan plan;
  if (const auto step = command.install && validation.valid ? installation(balancer) : std::nullopt)
    plan.push_back(*step);

  write_to(command.output, [&](Output& out) {
    store_keys(command, balancer);
    notice(fmt("the balancer at http://{} has {}; {}", balancer.listen.text(),
               count_of(balancer.servers.size(), "server"), validation.detail));
    cluster::confirm_and_apply(plan,
                               {.yes = command.yes, .say = tell, .on_done = [](const cluster::Step& step) {
                                  notice("installed " + step.subject);
                                }});
    if (command.json) {
      write_balancer_json(balancer, validation, configuration, command.yes && !plan.empty(), out);
    } else {
      out << configuration;
    }
  });
  return validation.valid ? 0 : 3;
}

}  // namespace muster::llm
