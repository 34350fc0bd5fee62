#include "mcp/nodes.hpp"

#include <cmath>

#include "mcp/texts.hpp"
#include "util/base64.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::mcp {
namespace {

constexpr size_t most_nodes = 4096;
constexpr size_t logins_at_once = 64;
constexpr Seconds login_timeout = 25s;
constexpr size_t login_noise_bytes = 8 << 10;
/// The exit codes of timeout and ssh.
constexpr int timed_out = 124;
constexpr int ssh_failed = 255;

/// Reads the lines that scripts/visit.sh prints.
void read_answers(std::string_view text, std::vector<NodeOutput>& nodes) {
  std::unordered_map<std::string_view, NodeOutput*> by_name;
  for (NodeOutput& node : nodes) by_name[node.host] = &node;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = words(line);
    const auto found = fields.size() == 3 ? by_name.find(fields[0]) : by_name.end();
    if (found == by_name.end()) continue;
    NodeOutput& node = *found->second;
    if (fields[1] == "$") {
      node.exit_code = static_cast<int>(parse_integer(fields[2]).value_or(-1));
    } else {
      (fields[1] == "1" ? node.output : node.errors) += decode_base64(fields[2]).value_or("");
    }
  }
}

void conclude(NodeOutput& node, size_t bytes, Seconds timeout, const std::string& unanswered) {
  const bool filled = node.output.size() >= bytes + login_noise_bytes;
  const bool began = skip_login_noise(node.output);
  skip_login_noise(node.errors);
  node.cut = filled || node.output.size() > bytes || node.errors.size() > bytes;
  if (!began) {
    const std::string said = printable(node.errors, 300);
    node.login_dropped = node.exit_code == ssh_failed && cluster::is_dropped_login(node.errors);
    node.error = "unreachable: " + (said.empty() ? "no answer" : said);
    if (node.exit_code < 0) node.error = "unreachable: " + unanswered;
    node.output = node.errors = "";
  } else if (node.exit_code == timed_out || node.exit_code < 0) {
    node.error = "stopped after " + duration_text(timeout);
    node.cut = true;
  } else if (node.exit_code == ssh_failed && !filled) {
    node.error = "the connection was lost: " + node.failure();
  }
  // A program that we stopped reading ends on a broken pipe, which says nothing of the node.
  if (!node.error.empty() || filled) node.exit_code = -1;
  for (std::string* text : {&node.output, &node.errors}) text->resize(std::min(text->size(), bytes));
}

FanOut visit_once(ToolCall& call, const Strings& hosts, const Strings& arguments, size_t bytes) {
  const ServerSettings& settings = call.settings();
  const Seconds each = settings.timeout + login_timeout;
  const Strings ssh = cluster::ssh_command(login_options(settings.remote() ? "" : settings.ssh_config, 20s));
  Strings command = script_command("fan_out.sh", {std::to_string(logins_at_once), data_file("visit.sh"),
                                                  session_script("bounded", settings.timeout, arguments),
                                                  std::to_string(bytes + login_noise_bytes),
                                                  fmt("{:.0f}", std::ceil(each.count())), shell_words(ssh)});
  command.insert(command.end(), hosts.begin(), hosts.end());

  const auto watch = [&, done = std::ptrdiff_t{0}](std::string_view fresh) mutable {
    done += std::ranges::count(fresh, '$');
    call.stage(fmt("{} of {} hosts done", done, hosts.size()));
  };
  call.stage(fmt("0 of {} hosts done", hosts.size()));
  const size_t rounds = (hosts.size() / logins_at_once) + 1;
  const ShellResult ran = call.run(command, {(each * static_cast<double>(rounds)) + login_timeout,
                                             hosts.size() * (bytes + login_noise_bytes) * 4, watch});

  FanOut result{.error = ran.ok() ? "" : ran.failure()};
  for (const std::string& host : hosts) result.nodes.push_back({{}, host});
  read_answers(ran.output, result.nodes);
  for (NodeOutput& node : result.nodes) conclude(node, bytes, settings.timeout, ran.failure());
  return result;
}

}  // namespace

Strings expand_hosts(const Strings& items) {
  if (items.empty()) throw InputError("hosts list must not be empty");
  for (const std::string& item : items) {
    // Blanks would part one bad name into several good ones.
    if (words(item).size() != 1) throw InputError(fmt("invalid host name: '{}'", printable(item, 80)));
  }
  Strings hosts = expand_names(join(items, ","));
  if (hosts.empty()) throw InputError("the argument hosts matches no host");
  if (hosts.size() > most_nodes)
    throw InputError(fmt("hosts names {} hosts; one call takes at most {}", hosts.size(), most_nodes));
  for (const std::string& host : hosts) validate_host_name(host);
  return hosts;
}

FanOut run_on_nodes(ToolCall& call, const Strings& hosts, const Strings& arguments, size_t bytes) {
  FanOut result = visit_once(call, hosts, arguments, bytes);
  RetryRule rule = cluster::login_retry_rule();
  for (int attempts = 1; attempts < rule.attempts; ++attempts) {
    Strings dropped;
    for (const NodeOutput& node : result.nodes) {
      if (node.login_dropped) dropped.push_back(node.host);
    }
    if (dropped.empty()) break;
    sleep_for(rule.backoff.next_with_jitter());
    FanOut again = visit_once(call, dropped, arguments, bytes);
    for (NodeOutput& node : again.nodes)
      *std::ranges::find(result.nodes, node.host, &NodeOutput::host) = node;
  }
  return result;
}

}  // namespace muster::mcp
