#include "mcp/own_commands.hpp"

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "mcp/nodes.hpp"
#include "mcp/texts.hpp"

namespace muster::mcp {
namespace {

/// muster keeps its own deadlines; this is for a login node that hangs.
constexpr double longest_seconds = 2 * 3600;
constexpr size_t most_bytes = size_t{512} << 20;

/// Readings are nearly all of a run, so they are dropped as they are read.
Json parse_without_readings(const std::string& text, const std::string& but_of_node) {
  constexpr int node_depth = 3;
  std::string key;
  std::string node;
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth != node_depth || !parsed.is_string()) return true;
    if (event == Json::parse_event_t::value && key == "name") node = parsed;
    if (event != Json::parse_event_t::key) return true;
    key = parsed;
    return (key != "readings" && key != "components") || (key == "readings" && node == but_of_node);
  };
  return Json::parse(text, keep, false);
}

/// What this user may not read, or lacks a library for, once for all the nodes that it concerns.
Json blind_spots(const Json& findings) {
  std::map<std::pair<std::string, std::string>, Strings> nodes;
  for (const Json& finding : findings) {
    const std::string cause = text_at(finding, "cause");
    if (finding["status"] == "skip" && (cause == "denied" || cause == "unavailable" || cause == "waived"))
      nodes[{text_at(finding, "check"), text_at(finding, "message")}].push_back(text_at(finding, "node"));
  }
  Json spots = Json::array();
  for (const auto& [what, names] : nodes)
    spots.push_back({{"check", what.first}, {"message", what.second}, {"nodes", fold_names(names)}});
  return spots;
}

/// Of a fabric test: the nodes that it cleared, and the spread of its many measurements.
void add_traffic(const Json& run, Json& digest) {
  if (run.contains("good_list")) digest["good_list"] = text_at(run, "good_list");
  std::vector<double> rates;
  for (const Json& trial : elements(run, "trials")) {
    for (const Json& lane : elements(trial, "lanes")) rates.push_back(number_in(lane, "rate"));
  }
  if (rates.empty()) return;
  const auto [least, most] = std::ranges::minmax(rates);
  digest["rates"] = {{"least", least}, {"median", median(rates)}, {"most", most}, {"unit", "GB/s"}};
}

}  // namespace

Answer ask_muster(Call& call, const Strings& arguments, const std::string& with_readings) {
  const Settings& settings = call.settings();
  call.stage("Running muster " + arguments[0]);
  const Ran ran = call.run(Strings{"env", "MUSTER_PROGRESS=lines", settings.program} + arguments,
                           {longest_seconds, most_bytes});
  if (!ran.trouble.empty()) throw std::runtime_error(ran.trouble);
  if (ran.cut) throw std::runtime_error("muster printed more than 512 MiB; ask about fewer nodes");
  if (ran.exit_code == 127) {
    throw std::runtime_error(
        fmt("the login node has no program '{}'; install muster there, and name it with --muster",
            settings.program));
  }
  Answer answer{parse_without_readings(ran.output, with_readings), ran.exit_code, lines_of(trim(ran.errors))};
  if (!answer.printed.is_object())
    throw std::runtime_error(answer.notes.empty() ? "muster printed no JSON: " + ran.failure()
                                                  : join(answer.notes, " "));
  return answer;
}

Strings where_options(const Settings& settings, const Json& arguments) {
  Strings options;
  const std::string via = text_at(arguments, "via");
  if (via == "slurm" || via == "kube") options.push_back("--" + via);
  if (via == "cluster-file") options.emplace_back("--all");
  if (arguments.contains("hosts") || via == "ssh")
    options.push_back("--hosts=" + fold_names(expand_hosts(texts_at(arguments, "hosts"))));
  for (const char* name : {"partition", "selector", "namespace"}) {
    if (const std::string value = text_at(arguments, name); !value.empty())
      options.push_back(fmt("--{}={}", name, value));
  }
  if (!settings.cluster_file.empty()) options.push_back("--config=" + settings.cluster_file);
  if (!settings.remote() && !settings.ssh_config.empty())
    options.push_back("--ssh-config=" + settings.ssh_config);
  return options;
}

std::string name_at(const Json& arguments, std::string_view name) {
  std::string value(trim(text_at(arguments, name)));
  if (value.empty() || value.size() > 253 || value[0] == '-' || !is_made_of(value, "._+-"))
    throw InputError(
        fmt("{} must be a name of letters, digits and . _ + -, not '{}'", name, printable(value, 80)));
  return value;
}

Json findings_of(const Json& run) {
  std::map<std::string, Json::array_t> by_status;
  const auto add = [&](const Json& holder, const Json& node) {
    for (const Json& finding : elements(holder, "findings")) {
      Json& added = by_status[text_at(finding, "status")].emplace_back(finding);
      if (text_at(added, "node").empty()) added["node"] = node;
    }
  };
  add(run, nullptr);
  for (const Json& node : elements(run, "nodes")) add(node, member(node, "name"));
  Json::array_t findings;
  for (const char* status : {"fail", "unknown", "warn", "skip", "pass"})
    std::ranges::move(by_status[status], std::back_inserter(findings));
  return findings;
}

bool needs_attention(const Json& finding) {
  return finding["status"] != "pass" && finding["status"] != "skip";
}

Json digest_of(const Answer& answer) {
  const Json& run = answer.printed;
  std::map<std::string, Strings> names;
  for (const Json& node : elements(run, "nodes"))
    names[text_at(node, "verdict")].push_back(text_at(node, "name"));
  Json nodes = Json::object();
  for (const auto& [verdict, list] : names)
    nodes[verdict] = {{"count", list.size()}, {"names", fold_names(list)}};

  const Json all = findings_of(run);
  Json shown = Json::array();
  for (const Json& finding : all) {
    if (needs_attention(finding) || finding["node"].is_null()) shown.push_back(finding);
  }
  Json digest{{"run", text_at(run, "id")},
              {"started", text_at(run, "started")},
              {"command", text_at(run, "command")},
              {"level", text_or_null(text_at(run, "level"))},
              {"only", elements(run, "only")},
              {"skip", elements(run, "skip")},
              {"injected", member(run, "injected") == true},
              {"verdict", text_at(run, "verdict")},
              {"nodes", nodes},
              {"findings", shown},
              {"not_checked", blind_spots(all)},
              {"notes", answer.notes}};
  add_traffic(run, digest);
  return digest;
}

}  // namespace muster::mcp
