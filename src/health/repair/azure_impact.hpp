// Microsoft.Impact, the service of Azure that takes Guest Health Reports, through `az rest`.
#pragma once

#include <map>

#include "cluster/plan.hpp"

namespace muster::health {

/// Whether the text is a GUID, as a subscription's id and a report's are, and so is safe in an address.
bool is_guid(std::string_view text);

struct ReportAddress {
  std::string subscription;
  std::string id;

  /// The report's resource id in Azure.
  std::string path() const;
  /// The first such path in the text.
  static std::optional<ReportAddress> find_in(std::string_view text);
};

/// Which subscriptions may send reports. Azure is asked once about each.
class ReportRegistrations {
 public:
  /// False only if Azure says that the subscription is not registered, since the role that may report need
  /// not be allowed to ask. The first time, `notes` gets what is missing and what to run.
  bool may_send(const std::string& subscription, Strings& notes);

 private:
  std::map<std::string, bool> known_;
};

/// Sends the report in the file `body`. Its detail, which the history keeps, ends with the report's path.
cluster::Step sending_step(const std::string& node, const std::string& detail, const ReportAddress& address,
                           const std::string& body);

struct ReportAnswer {
  /// `closed` is a final answer that muster does not know the meaning of.
  enum class State : uint8_t { unknown, pending, accepted, rejected, closed };
  State state = State::unknown;
  /// Azure's status code, if it gave one.
  std::string code;
  /// What that means, or why nothing is known.
  std::string detail;

  bool is_final() const { return state > State::pending; }
};
constexpr auto names_of(ReportAnswer::State /*tag*/) {
  return std::array{"unknown", "pending", "accepted", "rejected", "closed"};
}

/// From Azure's list of a report's insights: the final one, else the latest.
ReportAnswer read_insights(std::string_view json);
ReportAnswer ask_for_answer(const ReportAddress& address);

}  // namespace muster::health
