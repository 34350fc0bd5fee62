// The tools that are one of muster's commands.

#include <nlohmann/json.hpp>

#include "mcp/digest.hpp"
#include "mcp/files.hpp"
#include "mcp/own_commands.hpp"
#include "mcp/texts.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::mcp {
namespace {

const Strings as_json{"--format=json"};

Json check(ToolCall& call, const Json& arguments, const std::string& level) {
  Strings command =
      Strings{"check", "--level=" + level} + where_options(call.settings(), arguments) + as_json;
  for (const char* name : {"only", "skip"}) {
    if (const std::string list = join(texts_at(arguments, name), ","); !list.empty())
      command.push_back(fmt("--{}={}", name, list));
  }
  // Whoever allowed this tool has agreed to the burn of several nodes. Without --drain it means no more.
  if (level == "deep") command.emplace_back("--yes");
  return digest_of(ask_muster(call, command));
}

Json steps_of(const CommandAnswer& answer) {
  return {{"success", answer.exit_code == 0},
          {"steps", elements(answer.printed, "steps")},
          {"notes", answer.notes}};
}

Json act(ToolCall& call, const Json& arguments, const char* verb) {
  Strings command = Strings{"nodes", verb, "--run=" + name_at(arguments, "run")} +
                    where_options(call.settings(), arguments) + as_json;
  if (arguments["confirm"] == true) command.emplace_back("--yes");
  return steps_of(ask_muster(call, command));
}

/// What is there only to be plotted is left out.
Json review(ToolCall& call, Strings command, const Json& arguments) {
  command.push_back("--since=" + name_at(arguments, "since"));
  Json result = ask_muster(call, command + where_options(call.settings(), arguments) + as_json).printed;
  for (const auto& [list, field] :
       {std::pair("causes", "lost_by_step"), {"degrading", "points"}, {"trends", "points"}}) {
    if (!result.contains(list)) continue;
    for (Json& item : result[list]) item.erase(field);
  }
  return result;
}

/// Groups of nodes, without those that are in none.
Json listed(const std::map<std::string, Strings>& groups) {
  Json list = Json::array();
  for (const auto& [name, nodes] : groups) {
    if (!name.empty()) list.push_back({{"name", name}, {"nodes", fold_names(nodes)}});
  }
  return list;
}

/// A log, or a job's folder once the files that muster reads there are known to be readable.
std::string admitted_job(ToolCall& call, const std::string& path) {
  if (const std::string job = admitted_path_if_any(call, path + "/job.yaml"); !job.empty()) {
    const Path folder = Path(job).parent();
    for (const char* name : {"job.yaml", "train.log"}) admitted_path_if_any(call, (folder / name).str());
    return folder.str();
  }
  const std::string log = admitted_path_if_any(call, path + "/train.log");
  return log.empty() ? admitted_path(call, path) : log;
}

/// The check's row in docs/reference/checks.md, and the text of its section that is about no one check.
Json manual_entry(const std::string& check) {
  const std::string manual = data_file("checks.md");
  Json entry;
  Strings known;
  Strings notes;
  for (const std::string_view line : split(manual, '\n')) {
    if (line.starts_with("## ") && !entry.is_null()) break;
    if (line.starts_with("## ")) notes.clear();
    const auto cells = split(line, '|');
    if (cells.size() != 7 || !line.starts_with("| `") || !contains(cells[1], ".")) {
      if (!line.empty() && !line.starts_with("| Check |") && !line.starts_with("|---"))
        notes.emplace_back(line);
    } else if (known.emplace_back(before(after(cells[1], "`"), "`")) == check) {
      entry = {{"check", check},
               {"reads", trim(cells[2])},
               {"fails_when", trim(cells[3])},
               {"warns_when", trim(cells[4])},
               {"remedy", trim(cells[5])}};
    }
  }
  if (entry.is_null()) throw InputError(fmt("there is no check '{}'{}", check, suggestion(check, known)));
  entry["background"] = join(notes, "\n");
  return entry;
}

}  // namespace

Json tools::check_nodes(ToolCall& call, const Json& arguments) { return check(call, arguments, "quick"); }

Json tools::test_nodes(ToolCall& call, const Json& arguments) {
  return check(call, arguments, arguments["level"]);
}

Json tools::test_fabric(ToolCall& call, const Json& arguments) {
  Strings command = Strings{"fabric"} + where_options(call.settings(), arguments) + as_json;
  if (arguments.contains("traffic")) command.push_back("--via=" + string_in(arguments, "traffic"));
  if (arguments.contains("interface")) command.push_back("--interface=" + name_at(arguments, "interface"));
  if (arguments.contains("topology"))
    command.push_back("--topology=" + admitted_path(call, arguments["topology"]));
  return digest_of(ask_muster(call, command));
}

Json tools::get_topology(ToolCall& call, const Json& arguments) {
  Strings command = Strings{"topology", "--emit=json"} + where_options(call.settings(), arguments);
  for (const std::string& file : texts_at(arguments, "files"))
    command.push_back("--from=" + admitted_path(call, file));
  const CommandAnswer answer = ask_muster(call, command);
  const Json& map = answer.printed;
  std::map<std::string, std::map<std::string, Strings>> groups;
  for (const Json& host : elements(map, "hosts")) {
    const std::string name = string_in(host, "name");
    for (const char* kind : {"torset", "nvlink_domain"}) groups[kind][string_in(host, kind)].push_back(name);
    for (const Json& port : elements(host, "ports")) groups["leaf"][string_in(port, "leaf")].push_back(name);
  }
  Json result{{"verdict", string_in(map, "verdict")},
              {"node_count", elements(map, "hosts").size()},
              {"switch_count", elements(map, "switches").size()},
              {"torsets", listed(groups["torset"])},
              {"leaves", listed(groups["leaf"])},
              {"nvlink_domains", listed(groups["nvlink_domain"])},
              {"findings", findings_of(map)},
              {"unseen", elements(map, "unseen")},
              {"notes", answer.notes}};
  if (arguments["ports"] == true) result["hosts"] = elements(map, "hosts");
  return result;
}

Json tools::training_status(ToolCall& call, const Json& arguments) {
  Strings command = Strings{"train", "status", admitted_job(call, arguments["path"])} + as_json;
  if (arguments.contains("gpu")) command.push_back("--gpu=" + name_at(arguments, "gpu"));
  return ask_muster(call, command).printed;
}

Json tools::list_nodes(ToolCall& call, const Json& arguments) {
  const CommandAnswer answer =
      ask_muster(call, Strings{"nodes", "list"} + where_options(call.settings(), arguments) + as_json);
  // A long list is cut at its end, so those that need attention come first.
  JsonArray nodes;
  JsonArray sound;
  for (const Json& node : elements(answer.printed, "nodes")) {
    const bool fine =
        string_in(node, "held_by").empty() && contains(Strings{"", "pass"}, string_in(node, "verdict"));
    (fine ? sound : nodes).push_back(node);
  }
  std::ranges::move(sound, std::back_inserter(nodes));
  return {{"count", nodes.size()}, {"nodes", nodes}, {"notes", answer.notes}};
}

Json tools::plan_repairs(ToolCall& call, const Json& arguments) {
  return steps_of(
      ask_muster(call, Strings{"nodes", "repair"} + where_options(call.settings(), arguments) + as_json));
}

Json tools::show_node(ToolCall& call, const Json& arguments) {
  return review(call, {"nodes", "show", name_at(arguments, "node")}, arguments);
}

Json tools::get_report(ToolCall& call, const Json& arguments) { return review(call, {"report"}, arguments); }

Json tools::drain_nodes(ToolCall& call, const Json& arguments) { return act(call, arguments, "drain"); }

Json tools::resume_nodes(ToolCall& call, const Json& arguments) { return act(call, arguments, "resume"); }

Json tools::get_history(ToolCall& call, const Json& arguments) {
  const std::string view = arguments["view"];
  const Strings command =
      view == "changes" ? Strings{"runs", "diff", name_at(arguments, "earlier"), name_at(arguments, "later")}
                        : Strings{"runs", view == "runs" ? "list" : view};
  JsonArray rows = elements(ask_muster(call, command + as_json).printed, view);
  const size_t count = rows.size();
  rows.resize(std::min(count, arguments["limit"].get<size_t>()));
  return {{"view", view}, {"count", count}, {"rows", rows}, {"truncated", rows.size() < count}};
}

Json tools::get_run(ToolCall& call, const Json& arguments) {
  return digest_of(ask_muster(call, Strings{"runs", "show", name_at(arguments, "run")} + as_json));
}

Json tools::explain_finding(ToolCall& call, const Json& arguments) {
  const std::string check = lower(name_at(arguments, "check"));
  Json result = manual_entry(check);
  if (!arguments.contains("node") && !arguments.contains("run")) return result;

  const std::string node = string_in(arguments, "node");
  const std::string name = arguments.contains("run") ? name_at(arguments, "run") : "last";
  const Json run = ask_muster(call, Strings{"runs", "show", name} + as_json, node).printed;
  const JsonArray& nodes = elements(run, "nodes");
  const auto held =
      std::ranges::find_if(nodes, [&](const Json& one) { return string_in(one, "name") == node; });
  if (!node.empty() && held == nodes.end()) {
    throw InputError(fmt("run {} did not check {}; list_nodes gives each node's latest run",
                         string_in(run, "id"), printable(node, 80)));
  }
  result.update({{"run", string_in(run, "id")}, {"findings", Json::array()}, {"readings", Json::array()}});
  Strings components;
  for (const Json& finding : findings_of(run)) {
    if (finding["check"] != check || (!node.empty() && finding["node"] != node)) continue;
    if (arguments.contains("component") && finding["component"] != arguments["component"]) continue;
    result["findings"].push_back(finding);
    components.push_back(string_in(finding, "component"));
  }
  if (node.empty()) return result;
  for (const Json& reading : elements(*held, "readings")) {
    if (contains(components, string_in(reading, "component")) ||
        string_in(reading, "name").starts_with(check))
      result["readings"].push_back(reading);
  }
  return result;
}

}  // namespace muster::mcp
