// What Azure's and Kubernetes' errors mean.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "util/format.hpp"
#include "workflows/provision/azure_client.hpp"

namespace muster::provision {
namespace {

struct Cause {
  /// Any of these in an error shows it.
  std::string_view signs;
  std::string_view advice;
  bool transient = false;
};

constexpr std::string_view capacity_signs =
    "AllocationFailed|OverconstrainedAllocationRequest|OverconstrainedZonalAllocationRequest|"
    "ProvisionNotSupportedForRegion|insufficient capacity|AKSCapacity";

// The first that matches counts.
constexpr std::array causes{
    Cause{"az login|AADSTS|ExpiredAuthenticationToken|InvalidAuthenticationToken",
          "You are not signed in to Azure, or not to this subscription's tenant. Run `az login`."},
    Cause{"QuotaExceeded|InsufficientVCPUQuota|exceeding approved|ExceedCoreQuota|QuotaReached|ExceedsQuota",
          "This is a lack of quota, which is a limit on the subscription, for one family of machines or one "
          "service in one region. Ask for more under Quotas in the Azure portal, or lower 'count'."},
    Cause{capacity_signs,
          "This is a lack of capacity: Azure has too few free machines just now, and more quota would not "
          "help. The nodes of a pool must fit in one InfiniBand fabric. Try later, a lower 'count' or "
          "'min_count', or another 'zone' or 'region'."},
    Cause{
        "SkuNotAvailable|NotAvailableForSubscription|VMSizeNotSupported|LocationNotAvailableForResourceType|"
        "NoRegisteredProviderFound|AvailabilityZoneNotSupported",
        "Azure does not offer that here to this subscription. Choose another 'region' or 'zone', or ask "
        "Azure "
        "support for access."},
    Cause{"RequestDisallowedByPolicy",
          "A policy of your organisation forbids this. Ask its owner for an exemption for these resource "
          "groups."},
    Cause{"ScopeLocked", "A lock protects it. `az lock list` shows whose."},
    Cause{"roleAssignments/write|roleAssignments/delete",
          "This is a lack of permission: the cluster's identities need roles, and Contributor cannot grant "
          "any. Ask for Owner, or for User Access Administrator as well, on the subscription."},
    Cause{"AuthorizationFailed",
          "This is a lack of permission: you need Contributor and User Access Administrator, or Owner, on "
          "the subscription. After getting them, run `az login` again."},
    Cause{"MarketplacePurchaseEligibilityFailed",
          "The subscription may not use Marketplace images, and CycleCloud is one. Its billing owner can "
          "allow them."},
    Cause{"DeploymentActive|AnotherOperationInProgress|EtagMismatch|ResourceGroupBeingDeleted|in "
          "progress|in-progress",
          "An earlier operation is still going on.", true},
    Cause{"MissingSubscriptionRegistration|PrincipalNotFound|TooManyRequests|Too Many "
          "Requests|ServiceUnavailable|"
          "Service Unavailable|RetryableError",
          "Azure is not ready for this yet.", true},
    Cause{"does not have access to the resource in Azure|AuthorizationPermissionMismatch|do not have the "
          "required permissions",
          "A new role can take several minutes to take effect.", true},
    Cause{"not found in http|FetchReference|PlatformImageNotFound|not our ref",
          "That version is not published there. Name another, or a mirror, under 'versions'."},
    Cause{"blocked by network rules",
          "Blob admits only what 'network.allow_from' lists, by default the address that you signed in from. "
          "If this machine is in Azure, in the cluster's region, no address admits it: list the id of its "
          "subnet there. A change takes a few minutes.",
          true},
    Cause{"is not allowed access|i/o timeout",
          "The cluster admits only the addresses of 'network.allow_from', by default the one that you signed "
          "in from. "
          "If this machine has another, add it there. A change takes a few minutes.",
          true},
    Cause{"failed calling webhook|no matches for kind",
          "An operator that was just installed is still starting.", true},
};

/// A failed deployment nests its causes, some as JSON within a message. The innermost say the most.
void collect_causes(const Json& error, Strings& into, int depth = 0) {
  if (depth > 16) return;
  const size_t known = into.size();
  for (const Json& detail : elements(error, "details")) collect_causes(detail, into, depth + 1);
  if (const Json& inner = member(error, "error"); inner.is_object()) collect_causes(inner, into, depth + 1);
  const Json& message = member(error, "message");
  if (into.size() > known || !message.is_string()) return;
  if (const Json nested = parse_json_or_null(message.get<std::string>()); nested.is_object())
    collect_causes(nested, into, depth + 1);
  if (into.size() == known) into.push_back(fmt("{}: {}", text_in(error, "code"), text_of(message)));
}

/// az's other form, which may lie deep in a traceback: lines "Code: " and "Message: ", the outermost first.
Strings coded_messages(std::string_view text) {
  Strings found;
  std::string_view code;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (line.starts_with("Code: ")) code = after(line, ": ");
    if (!line.starts_with("Message: ") || code.empty()) continue;
    const std::string own = printable(fmt("{}: {}", code, after(line, ": ")));
    if (!contains(found, own)) found.push_back(own);
  }
  if (found.size() > 1) found.erase(found.begin());
  return found;
}

Strings what_was_said(const CommandResult& failed) {
  Strings said;
  const std::string_view text = trim(failed.errors).empty() ? failed.output : failed.errors;
  if (const size_t start = text.find('{'); start != std::string_view::npos)
    collect_causes(parse_json_or_null(text.substr(start, text.rfind('}') - start + 1)), said);
  if (said.empty()) said = coded_messages(text);
  if (said.empty()) {
    for (const std::string_view line : split(text, '\n')) {
      if (!trim(line).empty()) said.push_back(printable(line, 1000));
    }
  }
  if (said.empty()) said.push_back(failed.failure());
  constexpr size_t most = 8;
  if (said.size() > most) said.erase(said.begin(), said.end() - most);
  return said;
}

bool shows_any(const CommandResult& failed, std::string_view signs) {
  return std::ranges::any_of(split(signs, '|'),
                             [&](std::string_view sign) { return contains(failed.errors, sign); });
}

}  // namespace

bool lacked_capacity(const CommandResult& failed) { return shows_any(failed, capacity_signs); }

ExplainedFailure explain_failure(const CommandResult& failed) {
  const std::string said = join(what_was_said(failed), "\n");
  for (const Cause& cause : causes) {
    if (shows_any(failed, cause.signs)) return {fmt("{}\n{}", said, cause.advice), cause.transient};
  }
  return {said};
}

}  // namespace muster::provision
