// The evidence for a vendor, and Azure's Guest Health Report.
#pragma once

#include "health/repair/azure_impact.hpp"
#include "health/repair/drain.hpp"

namespace muster::health {

/// What is held against a node.
struct Complaint {
  /// The run that showed it, with this node alone.
  Run run;
  Finding finding;
  /// Whether the cloud may be told, which can cost the host.
  bool may_send = true;
};

/// The node's gravest failure; else a warning that calls for hands, such as of a cable at half its rate; else
/// null.
const Finding* worst_for_a_vendor(const Node& node);

/// Writes a folder of evidence under `folder`. The result names it, and plans the report to Azure for a node
/// there, unless its subscription is not registered. `history` may be null. Throws if the folder cannot be
/// written.
Decision prepare_report(const Complaint& complaint, const std::string& folder, History* history,
                        ReportRegistrations& registrations);

/// Reports the nodes that a run found fault with. A warning is sent to Azure only for a node among `named`.
Decision report_nodes(const Run& run, const Strings& named, const std::string& folder,
                      const ActionOptions& actions);
/// Reports the latest fault that the history has of each of these nodes, even one that has since passed.
Decision report_latest_faults(const Strings& names, const std::string& folder, const ActionOptions& actions);

}  // namespace muster::health
