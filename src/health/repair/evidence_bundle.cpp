#include "health/repair/evidence_bundle.hpp"

#include <ranges>

#include "health/repair/azure_report.hpp"
#include "health/repair/escalation.hpp"
#include "health/repair/evidence_summary.hpp"
#include "health/repair/incidents.hpp"
#include "health/repair/proof.hpp"
#include "health/report/report.hpp"
#include "model/metrics.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

Background background_of(const Complaint& complaint, History* history) {
  if (history == nullptr) return {};
  const std::string& node = complaint.run.nodes[0].name;
  Background background{.past = history->node_past({node}, 0),
                        .of_the_node = incidents(*history, {.nodes = {node}})};
  const Part* part = identified_part(background.past, complaint.finding.component, complaint.run.started);
  if (part != nullptr) background.of_the_part = incidents_of_part(*history, part->identity);
  return background;
}

void add_azure_report(const Complaint& complaint, const Path& folder, ReportRegistrations& registrations,
                      Decision& outcome) {
  const Node& node = complaint.run.nodes[0];
  const Part& host = node.observed.host();
  // The node's own word goes into the address, so it must be a subscription's id and nothing more.
  const std::string subscription(before(after(host.text(metric::azure_resource), "/subscriptions/"), "/"));
  if (!is_guid(subscription)) return;
  const auto withhold = [&](const char* why) {
    outcome.notes.push_back(fmt("{} is not reported to Azure: {}", printable(node.name), why));
  };
  if (!is_of_hardware(complaint.finding)) return withhold("its fault is not the hardware's");
  if (!complaint.may_send)
    return withhold("it has no open failure; name it with --hosts if the fault repeats or warns");
  if (host.text(metric::physical_host).empty()) {
    outcome.refused = true;
    return withhold("its physical host's name could not be read");
  }
  const Path body = folder / "guest-health-report.json";
  write_file(body, [&](Output& out) { write_health_report(complaint.run, node, complaint.finding, out); });
  if (!registrations.may_send(subscription, outcome.notes)) {
    outcome.refused = true;
    return withhold("its subscription is not registered");
  }
  const std::string detail = fmt("{} on host {}; Azure may take the host away",
                                 category_of(complaint.finding), host.text(metric::physical_host));
  outcome.plan.push_back(
      sending_step(node.name, detail, {subscription, report_id(complaint.run, node)}, body.str()));
}

void add_to(Decision& all, Decision one) {
  std::ranges::move(one.plan, std::back_inserter(all.plan));
  all.notes = all.notes + one.notes;
  all.refused = all.refused || one.refused;
}

/// A failure that is still open comes first, then the latest finding of any run.
std::optional<Complaint> latest_complaint(const std::string& name, History& history) {
  const NodePast past = history.node_past({name}, 0);
  if (const std::vector<Failure> open = open_failures(past); !open.empty())
    return Complaint{*open[0].run, *worst_failure(*open[0].node())};
  bool has_passed = false;
  for (const Run& run : past.runs | std::views::reverse) {
    const Finding* finding = worst_for_a_vendor(run.nodes[0]);
    if (finding == nullptr) {
      has_passed = has_passed || !run.nodes[0].observed.parts.empty();
      continue;
    }
    const auto is_of_the_part = [&](const Incident& incident) {
      return incident.finding.component == finding->component;
    };
    const bool repeats = std::ranges::count_if(incidents(history, {.nodes = {name}}), is_of_the_part) > 1;
    return Complaint{run, *finding, repeats || !has_passed};
  }
  return std::nullopt;
}

}  // namespace

const Finding* worst_for_a_vendor(const Node& node) {
  if (const Finding* failure = worst_failure(node)) return failure;
  const auto warning = std::ranges::find_if(node.findings, [](const Finding& finding) {
    return finding.status == Status::warn && finding.action >= Action::reseat;
  });
  return warning == node.findings.end() ? nullptr : &*warning;
}

Decision prepare_report(const Complaint& complaint, const std::string& folder, History* history,
                        ReportRegistrations& registrations) {
  std::string name = printable(complaint.run.nodes[0].name, 200);
  std::ranges::replace(name, '/', '_');
  const Path own = Path(folder) / fmt("{}-{}", name, complaint.run.id);
  write_file(own / "run.json", [&](Output& out) { write_json(complaint.run, out); });
  write_file(own / "summary.txt", [&](Output& out) {
    write_summary(complaint.run, complaint.finding, background_of(complaint, history), out);
  });
  Decision outcome{.notes = {fmt("The evidence for {} is in {}", name, own.str())}};
  add_azure_report(complaint, own, registrations, outcome);
  return outcome;
}

Decision report_nodes(const Run& run, const Strings& named, const std::string& folder,
                      const ActionOptions& actions) {
  refuse_unless_real(run);
  Decision outcome;
  ReportRegistrations registrations;
  for (const Node& node : run.nodes) {
    const Finding* finding = worst_for_a_vendor(node);
    if (finding == nullptr) continue;
    const Run alone{run.id,        run.started, run.seconds, run.command, run.via, true, run.level,
                    run.selection, run.strict,  false,       false,       {node},  {}};
    const bool may_send = finding->status == Status::fail || contains(named, node.name);
    add_to(outcome, prepare_report({alone, *finding, may_send}, folder, actions.history, registrations));
  }
  return carry_out(run.id, std::move(outcome), actions);
}

Decision report_latest_faults(const Strings& names, const std::string& folder, const ActionOptions& actions) {
  Decision outcome;
  ReportRegistrations registrations;
  for (const std::string& name : names) {
    if (const auto complaint = latest_complaint(name, *actions.history)) {
      add_to(outcome, prepare_report(*complaint, folder, actions.history, registrations));
    } else {
      outcome.notes.push_back(fmt("The history holds no fault of {}.", printable(name)));
    }
  }
  return carry_out("", std::move(outcome), actions);
}

}  // namespace muster::health
