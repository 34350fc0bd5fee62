// The addresses and fields are those of specification/impact in Azure/azure-rest-api-specs. The registration
// and the status codes are from Microsoft's pages on Guest Health Reporting.
#include "health/repair/azure_impact.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "util/format.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {

constexpr size_t guid_length = 36;
constexpr std::string_view subscriptions_path = "/subscriptions/";
constexpr std::string_view impacts_path = "/providers/Microsoft.Impact/workloadImpacts/";

Result<CommandResult> azure_get(const std::string& address) {
  return run_program({"az", "rest", "--method", "get", "--url", address, "--output", "json"}, 30s);
}

/// Something that a subscription is registered for.
struct Registration {
  /// Empty for the provider itself.
  std::string_view feature;
  bool required;

  std::string name() const {
    return feature.empty() ? "the provider Microsoft.Impact" : fmt("the feature {}", feature);
  }

  std::string command(const std::string& subscription) const {
    if (feature.empty())
      return fmt("az provider register --namespace Microsoft.Impact --subscription {} --wait", subscription);
    return fmt("az feature register --namespace Microsoft.Impact --name {} --subscription {}", feature,
               subscription);
  }

  /// Such as "Registered", "NotRegistered" or "Pending".
  Expected<std::string> state(const std::string& subscription) const {
    const std::string below =
        feature.empty()
            ? "Microsoft.Impact?api-version=2021-04-01"
            : fmt("Microsoft.Features/providers/Microsoft.Impact/features/{}?api-version=2021-07-01",
                  feature);
    const auto done = azure_get(fmt("{}{}/providers/{}", subscriptions_path, subscription, below));
    if (!ran_ok(done)) return as_error(failure_of(done));
    const std::string text = text_at(parse_json_or_null(done->output),
                                     feature.empty() ? "/registrationState" : "/properties/state");
    if (text.empty()) return as_error("its answer names no state");
    return printable(text, 40);
  }
};

/// Only Microsoft's earlier instructions name the second feature, so a report is tried without it.
constexpr std::array<Registration, 3> needed_registrations{
    {{"AllowImpactReporting", true}, {"AllowHPCImpactReporting", false}, {"", true}}};

bool check_registration(const std::string& subscription, Strings& notes) {
  Strings missing;
  Strings commands;
  bool may_send = true;
  for (const Registration& registration : needed_registrations) {
    const Expected<std::string> state = registration.state(subscription);
    if (!state) {
      notes.push_back(fmt("Could not tell whether subscription {} is registered for Guest Health Reports: {}",
                          subscription, printable(state.error(), 300)));
      break;
    }
    if (*state == "Registered") continue;
    may_send = may_send && !registration.required;
    missing.push_back(fmt("{} is {}", registration.name(), *state));
    if (*state != "Pending" && *state != "Registering")
      commands.push_back(registration.command(subscription));
  }
  if (missing.empty()) return true;
  notes.push_back(fmt("Subscription {} {} registered for Guest Health Reports: {}.", subscription,
                      may_send ? "may not be fully" : "is not", join(missing, "; ")));
  if (!commands.empty())
    notes.push_back("Have one of its Contributors run:\n    " + join(commands, "\n    "));
  if (!may_send)
    notes.emplace_back(
        "Microsoft must also approve the subscription; ask your Azure contact, or Azure support.");
  return may_send;
}

const Json& insight_details(const Json& insight) { return at(insight, "/properties/additionalDetails"); }
bool is_final_insight(const Json& insight) {
  return member(insight_details(insight), "terminalInsight") == true;
}

}  // namespace

bool is_guid(std::string_view text) {
  return text.size() == guid_length &&
         std::ranges::all_of(text, [](char c) { return is_hex(c) || c == '-'; });
}

std::string ReportAddress::path() const {
  return fmt("{}{}{}{}", subscriptions_path, subscription, impacts_path, id);
}

std::optional<ReportAddress> ReportAddress::find_in(std::string_view text) {
  const std::string_view subscription = before(after(text, subscriptions_path), "/");
  const std::string_view id = after(text, impacts_path).substr(0, guid_length);
  if (!is_guid(subscription) || !is_guid(id)) return std::nullopt;
  return ReportAddress{std::string(subscription), std::string(id)};
}

bool ReportRegistrations::may_send(const std::string& subscription, Strings& notes) {
  if (!known_.contains(subscription)) known_[subscription] = check_registration(subscription, notes);
  return known_.at(subscription);
}

cluster::Step sending_step(const std::string& node, const std::string& detail, const ReportAddress& address,
                           const std::string& body) {
  const std::string url = address.path() + "?api-version=2023-02-01-preview";
  cluster::Step step{
      "report", node, fmt("{}. Its id is {}", detail, address.path()),
      cluster::quick_calls({{"az", "rest", "--method", "put", "--url", url, "--body", "@" + body}})};
  step.explain = [node, subscription = address.subscription](const CommandResult& done) {
    std::string message = fmt("cannot report {}: {}", printable(node), done.failure());
    if (contains(done.errors, "AuthorizationFailed")) {
      message +=
          fmt("\nHave an Owner of the subscription run:\n    az role assignment create --assignee YOUR_ID "
              "--role \"Impact Reporter\" --scope {}{}",
              subscriptions_path, subscription);
    }
    return cluster::ExplainedFailure{message};
  };
  return step;
}

ReportAnswer read_insights(std::string_view json) {
  using State = ReportAnswer::State;
  const Json answer = parse_json_or_null(json);
  if (!member(answer, "value").is_array()) return {.detail = "Azure's answer is not a list of insights"};
  const JsonArray& insights = elements(answer, "value");
  if (insights.empty()) return {.state = State::pending, .detail = "Azure has not answered yet"};
  const Json& latest = *std::ranges::max_element(insights, {}, [](const Json& insight) {
    return std::pair(is_final_insight(insight),
                     parse_iso_time(text_at(insight, "/properties/eventTime")).value_or(0));
  });
  const std::string code = printable(text_in(insight_details(latest), "statusCode"), 60);
  const std::string title = printable(text_at(latest, "/properties/content/title"), 200);
  if (!is_final_insight(latest)) return {State::pending, code, title};
  if (code == "NodeRemovedFromService")
    return {State::accepted, code,
            "the host is out of service; deallocate the VM so that it can be repaired"};
  if (code == "TooManyRequests")
    return {State::rejected, code,
            "Azure had too many reports; later, check the node again and report that run"};
  return {State::closed, code, title};
}

ReportAnswer ask_for_answer(const ReportAddress& address) {
  const auto done = azure_get(address.path() + "/insights?api-version=2025-01-01-preview");
  return ran_ok(done) ? read_insights(done->output)
                      : ReportAnswer{.detail = printable(failure_of(done), 300)};
}

}  // namespace muster::health
