// A Kubernetes job's record, from its pods and from the Job that owns them, if one does.

#include "cluster/job_record.hpp"

#include <nlohmann/json.hpp>

#include "cluster/kube/kubectl.hpp"
#include "util/format.hpp"

namespace muster::cluster {
namespace kube {
namespace {

using Phase = SchedulerAccount::Phase;

JsonArray list_for_job(const SchedulerQuery& ask, JobRecord& job, const Strings& what) {
  const Expected<std::string> printed =
      ask(Kubectl(job.name_space).command(Strings{"get"} + what + Strings{"--output=json"}));
  const Json answer = printed ? parse_json_or_null(*printed) : Json();
  if (!answer.is_object())
    job.gaps.push_back(
        fmt("cannot list {}: {}", what[0], printed ? "the answer is not JSON" : printed.error()));
  return elements(answer, "items");
}

JsonArray pods_of_job(const SchedulerQuery& ask, JobRecord& job) {
  for (const char* filter :
       {"--selector=job-name=", "--selector=training.kubeflow.org/job-name=",
        "--selector=jobset.sigs.k8s.io/jobset-name=", "--field-selector=metadata.name="}) {
    // A label's value is shorter than a pod's name may be.
    if (job.name.size() > 63 && !contains(filter, "--field")) continue;
    JsonArray pods = list_for_job(ask, job, {"pods", filter + job.name});
    if (!pods.empty() || !job.gaps.empty()) return pods;
  }
  return {};
}

/// The one that has GPUs; else the one that the pod or Kubeflow calls its own; else the first.
const Json& main_container(const Json& pod) {
  const JsonArray& all = elements(member(pod, "spec"), "containers");
  for (const Json& container : all) {
    for (const auto& limit : at(container, "/resources/limits").items()) {
      if (limit.key().ends_with("/gpu") || contains(limit.key(), "/mig-")) return container;
    }
  }
  const std::string named = text_at(pod, "/metadata/annotations/kubectl.kubernetes.io~1default-container");
  for (const Json& container : all) {
    if (string_in(container, "name") == (named.empty() ? "pytorch" : named)) return container;
  }
  return at(pod, "/spec/containers/0");
}

bool launches_other_pods(const Json& pod) {
  for (const Json& label : at(pod, "/metadata/labels")) {
    if (label == "launcher" || label == "head") return true;
  }
  const Json& container = main_container(pod);
  const std::string command = json_text(member(container, "command")) + json_text(member(container, "args"));
  return std::ranges::any_of(std::array{"mpirun", "mpiexec", "hostfile", "/muster\""},
                             [&](const char* word) { return contains(command, word); });
}

std::string reason_and_message(const Json& status) {
  return std::string(trim(string_in(status, "reason") + " " + string_in(status, "message")));
}

/// What its containers share. The detail is the pod's own reason, such as an eviction.
JobContainer entry_of_pod(const Json& pod) {
  const Json& status = member(pod, "status");
  const std::string name = text_at(pod, "/metadata/name");
  JobContainer entry{.part = {.name = name,
                              .state = string_in(status, "phase"),
                              .nodes = text_at(pod, "/spec/nodeName"),
                              .detail = reason_and_message(status)},
                     .pod = name,
                     .relays_output = launches_other_pods(pod)};
  if (member(member(pod, "spec"), "hostNetwork") != true)
    entry.aliases = {text_at(pod, "/spec/hostname"), string_in(status, "podIP")};
  std::erase(entry.aliases, "");
  return entry;
}

JobContainer with_container_status(JobContainer entry, const Json& container) {
  const Json& now = member(container, "state");
  const Json& earlier = at(container, "/lastState/terminated");
  entry.restarted = !now.contains("terminated") && !earlier.is_null();
  const Json& end = entry.restarted ? earlier : member(now, "terminated");
  const Json& waiting = member(now, "waiting");
  Strings detail{entry.part.detail,
                 string_in(end, "reason"),
                 string_in(end, "message"),
                 string_in(waiting, "reason"),
                 string_in(waiting, "message"),
                 entry.restarted ? count_of(number_in(container, "restartCount"), "restart") : ""};
  std::erase(detail, "");
  entry.name = string_in(container, "name");
  entry.part.name += "/" + entry.name;
  entry.part.exit_code = text_in(end, "exitCode");
  entry.part.detail = join(detail, "; ");
  entry.running = now.contains("running") && entry.part.state == "Running";
  entry.failed = !entry.part.exit_code.empty() && entry.part.exit_code != "0";
  entry.finished = string_in(end, "finishedAt");
  return entry;
}

void add_pod(const Json& pod, JobRecord& job) {
  const Json& status = member(pod, "status");
  JobContainer entry = entry_of_pod(pod);
  SchedulerAccount& account = job.account;
  if (!entry.node().empty() && !contains(account.nodes, entry.node())) account.nodes.push_back(entry.node());
  const double started = parse_iso_time(string_in(status, "startTime")).value_or(0);
  if (account.started == 0 || (started > 0 && started < account.started)) account.started = started;

  const size_t known = job.containers.size();
  for (const char* group : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : elements(status, group)) {
      entry.is_main = member(container, "name") == member(main_container(pod), "name");
      job.containers.push_back(with_container_status(entry, container));
    }
  }
  if (job.containers.size() > known) return;
  for (const Json& condition : elements(status, "conditions")) {
    if (entry.part.detail.empty() && member(condition, "status") == "False")
      entry.part.detail = reason_and_message(condition);
  }
  entry.is_main = true;
  entry.failed = entry.part.state == "Failed";
  job.containers.push_back(entry);
}

Phase phase_of_pods(const std::vector<JobContainer>& containers) {
  const auto any = [&](auto test) { return std::ranges::any_of(containers, test); };
  if (any([](const JobContainer& c) { return c.is_main && c.running; })) return Phase::running;
  if (any([](const JobContainer& c) { return c.failed && c.part.state != "Succeeded"; }))
    return Phase::failed;
  const bool unfinished =
      any([](const JobContainer& c) { return c.is_main && (c.part.exit_code != "0" || c.restarted); });
  return unfinished || containers.empty() ? Phase::pending : Phase::completed;
}

void take_state_of_pods(JobRecord& job) {
  job.account.phase = phase_of_pods(job.containers);
  if (job.containers.empty()) {
    job.gaps.emplace_back("its pods are gone, and their logs and nodes with them");
    return;
  }
  const JobContainer& first = job.containers[0];
  const auto unfinished =
      std::ranges::find_if(job.containers, [](const JobContainer& c) { return c.part.state != "Succeeded"; });
  job.account.state = (first.failed || unfinished == job.containers.end() ? first : *unfinished).part.state;
  job.reason = first.part.detail;
  job.exit_code = first.part.exit_code;
  if (job.account.phase <= Phase::running) return;
  for (const JobContainer& container : job.containers)
    job.account.ended = std::max(job.account.ended, parse_iso_time(container.finished).value_or(0));
}

/// A Job may succeed although some of its pods failed, and fail with none left.
void take_state_of_owner(const Json& owner, JobRecord& job) {
  const Json& status = member(owner, "status");
  SchedulerAccount& account = job.account;
  account.state = number_in(status, "active") > 0 ? "Active" : "Pending";
  for (const Json& condition : elements(status, "conditions")) {
    if (member(condition, "status") != "True") continue;
    account.state = string_in(condition, "type");
    job.reason = reason_and_message(condition);
    account.ended = parse_iso_time(string_in(condition, "lastTransitionTime")).value_or(0);
  }
  if (account.started == 0) account.started = parse_iso_time(string_in(status, "startTime")).value_or(0);
  if (account.state == "Complete" || account.state == "SuccessCriteriaMet") {
    account.phase = Phase::completed;
    job.exit_code = "0";
  } else if (account.state == "Suspended") {
    account.phase = account.started > 0 ? Phase::stopped : Phase::pending;
  } else if (account.state == "Failed" || account.state == "FailureTarget") {
    account.phase = job.reason.starts_with("DeadlineExceeded") ? Phase::stopped : Phase::failed;
    account.failures.push_back({.detail = printable("the Job failed: " + job.reason, 300)});
  }
}

void add_failures_of_pods(JobRecord& job) {
  // By then, ranks that waited for a container that was restarted would have reached PyTorch's timeout.
  constexpr double longest_aftermath = 1800;
  if (job.account.phase == Phase::completed) return;
  for (const JobContainer& container : job.containers) {
    // A pod goes on without a sidecar.
    const bool matters = container.is_main || container.part.state != "Running";
    if (!matters || container.part.detail.empty() || container.part.exit_code == "0") continue;
    const double time = parse_iso_time(container.finished).value_or(0);
    if (container.running && wall_seconds() - time > longest_aftermath) continue;
    job.account.failures.push_back(
        {.node = container.node(),
         .detail = printable(fmt("pod {}: {}", container.pod, container.part.detail), 300),
         .time = time});
  }
}

}  // namespace
}  // namespace kube

JobRecord find_kube_record(const SchedulerQuery& ask, const std::string& name,
                           const std::string& name_space) {
  if (name.empty() || name.size() > 253 || !is_plain(name[0]) || !is_made_of(name, "._-"))
    throw InputError(fmt("'{}' is not a valid name for a Kubernetes job or pod", printable(name, 80)));
  JobRecord job{.name = name, .name_space = name_space};
  const JsonArray pods = kube::pods_of_job(ask, job);
  const JsonArray owners =
      kube::list_for_job(ask, job, {"jobs.batch", "--field-selector=metadata.name=" + name});
  if (pods.empty() && owners.empty()) {
    const std::string message = fmt("cannot find a job or pod named {}: ", name);
    if (job.gaps.empty()) throw InputError(message + "is the namespace right?");
    throw SchedulerUnavailable(message + job.gaps[0]);
  }
  for (const Json& pod : pods) kube::add_pod(pod, job);
  // Ranks die one after another, and the first is the likeliest cause.
  std::ranges::sort(job.containers, {},
                    [](const JobContainer& c) { return std::tuple(!c.failed, c.finished, c.part.name); });
  for (const JobContainer& container : job.containers) job.parts.push_back(container.part);
  kube::take_state_of_pods(job);
  if (!owners.empty()) kube::take_state_of_owner(owners[0], job);
  kube::add_failures_of_pods(job);
  return job;
}

Strings kube_warnings(const SchedulerQuery& ask, JobRecord& job) {
  Strings warnings;
  const auto keep = [&](const Strings& filters, const Strings& names) {
    for (const Json& event : kube::list_for_job(ask, job, Strings{"events"} + filters)) {
      const std::string about = text_at(event, "/involvedObject/name");
      if (contains(names, about))
        warnings.push_back(fmt("{}: {}: {}", about, string_in(event, "reason"), text_in(event, "message")));
    }
  };
  Strings names{job.name};
  for (const JobContainer& container : job.containers) names.push_back(container.pod);
  keep({"--field-selector=type=Warning"}, names);
  // Nodes have no namespace, so their events are kept in the default one.
  if (!job.account.nodes.empty())
    keep({"--field-selector=type=Warning,involvedObject.kind=Node", "--namespace=default"},
         job.account.nodes);
  return warnings;
}

Strings container_log_command(const JobRecord& job, const JobContainer& container,
                              const ContainerLogOptions& options) {
  Strings command{"logs", "pod/" + container.pod, "--container=" + container.name,
                  fmt("--tail={}", options.last_lines)};
  if (options.previous) command.emplace_back("--previous");
  if (options.timestamps) command.emplace_back("--timestamps");
  return kube::Kubectl(job.name_space).command(command);
}

}  // namespace muster::cluster
