#include "cluster/slurm/job_needs.hpp"

#include <algorithm>

#include "cluster/slurm/nodes.hpp"
#include "util/format.hpp"
#include "util/process.hpp"

namespace muster::cluster {
namespace {

std::string prompt_answer(const Strings& command) {
  const auto answer = run_program(command, 5s);
  return ran_ok(answer) ? answer->output : "";
}

/// "h100" of "nic:1,gpu:h100:8(S:0-1)".
std::string gpu_type_in(std::string_view resources) {
  const std::string_view entry = before(before(after(resources, "gpu:"), "("), ",");
  return contains(entry, ":") ? lower(before(entry, ":")) : "";
}

std::string_view value_of_word(std::string_view text, std::string_view key) {
  for (const std::string_view word : words(text)) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return "";
}

}  // namespace

std::vector<Partition> parse_partitions(std::string_view text) {
  std::vector<Partition> partitions;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 6) continue;
    const std::string name(before(fields[2], "*"));
    auto partition = std::ranges::find(partitions, name, &Partition::name);
    if (partition == partitions.end())
      partition = partitions.insert(partition, {.name = name, .is_default = fields[2].ends_with('*')});
    partition->nodes.push_back({std::string(fields[0]), count_gpus(fields[3]), gpu_type_in(fields[3])});
  }
  return partitions;
}

std::vector<Partition> slurm_partitions_if_possible() {
  return parse_partitions(prompt_answer(sinfo_command()));
}

SlurmMachine parse_slurm_machine(std::string_view text) {
  const std::string_view state = value_of_word(text, "State=");
  return {.architecture = printable(value_of_word(text, "Arch="), 40),
          .cloud = contains(state, "CLOUD"),
          .held = contains(state, "DRAIN") || contains(state, "FAIL") || state.starts_with("DOWN")};
}

SlurmMachine slurm_machine_if_possible(const std::string& node) {
  return parse_slurm_machine(prompt_answer({"scontrol", "show", "node", node}));
}

bool power_down_when_idle(const std::string& node, const std::string& reason) {
  return ran_ok(run_program(
      {"scontrol", "update", "NodeName=" + node, "State=POWER_DOWN_ASAP", "Reason=" + reason}, 30s));
}

std::optional<Seconds> slurm_suspend_time() {
  const std::string settings = prompt_answer({"scontrol", "show", "config"});
  const auto seconds = leading_number(trim(after(before(after(settings, "\nSuspendTime "), "\n"), "=")));
  return seconds > 0 ? std::optional(Seconds(*seconds)) : std::nullopt;
}

void delay_job(const std::string& id, Seconds delay) {
  // The signals of a requeue may end the first tries.
  constexpr int attempts = 4;
  slurm_answer({"scontrol", "update", "JobId=" + id, fmt("StartTime=now+{:.0f}", delay.count())}, attempts);
}

}  // namespace muster::cluster
