#include "workflows/train/requirements.hpp"

#include <algorithm>

#include "config/profile_file.hpp"
#include "util/byte_size.hpp"
#include "util/console.hpp"
#include "util/machine.hpp"
#include "util/process.hpp"
#include "workflows/train/retention.hpp"
#include "workflows/train/stages.hpp"

namespace muster::train {
namespace {

void require_own_program(const TrainingJob& job) {
  if (job.architecture == own_architecture()) return;
  if (job.platform == Platform::slurm && !job.slurm.program.empty()) return;
  throw InputError(fmt(
      "the nodes are {0} and would have to run this muster, which is for {1}; plan the job "
      "with a muster for {0}{2}",
      job.architecture, own_architecture(),
      job.platform == Platform::slurm ? ", or name one that the nodes can see with --set slurm.program=PATH"
                                      : ""));
}

std::optional<StorageRoom> room_of_site(const JobSite& site, const SiteStorage& storage) {
  if (storage.bytes == 0) return std::nullopt;
  return StorageRoom{storage.bytes, fmt("'storage.{}' of {} holds", storage.key, printable(site.file)),
                     storage.key == "lustre" ? "raise its 'tib'" : "raise its 'tib' or add 'storage.lustre'"};
}

std::optional<StorageRoom> room_of_claim(const TrainingJob& job, const JobSite& site,
                                         const SchedulerFacts& facts) {
  const std::string& name = job.kube.claim;
  if (const auto own = std::ranges::find(site.storage, name, &SiteStorage::name); own != site.storage.end())
    return room_of_site(site, *own);
  if (!facts.kube.claims) return std::nullopt;
  for (const cluster::kube::SurveyedClaim& claim : *facts.kube.claims) {
    if (claim.name == name && claim.bytes > 0)
      return StorageRoom{claim.bytes, fmt("the claim '{}' holds", printable(name)),
                         "name a larger kube.claim"};
  }
  return std::nullopt;
}

std::optional<StorageRoom> stated_room(const Settings& settings) {
  const std::string text = settings.text("training.disk_space");
  if (text.empty() || lower(text) == "auto") return std::nullopt;
  const auto bytes = parse_byte_size(text);
  if (!bytes)
    throw settings.mistake("training.disk_space",
                           fmt("must be a size such as 20TiB, not '{}'", printable(text, 60)));
  return StorageRoom{*bytes, "training.disk_space is", "find a larger disk"};
}

/// The same fetch, but it only lists the files, and gives up at once.
Strings listing_command(Strings fetch) {
  fetch[0] = own_program();
  const auto sets_retries = [](const std::string& word) { return word.starts_with("--retries"); };
  if (std::ranges::none_of(fetch, sets_retries)) fetch.emplace_back("--retries=0");
  fetch.emplace_back("--list");
  return fetch;
}

}  // namespace

void require_architecture(const TrainingJob& job, const JobSite& site) {
  if (job.architecture.empty() || job.platform == Platform::local) return;
  const std::string built_for = job.settings.text("image.architecture");
  if (!job.image.name.empty() && !built_for.empty() && built_for != job.architecture) {
    throw InputError(
        fmt("the image {} is for {}, and the nodes are {}; name another with --set image.name=IMAGE",
            printable(job.image.name), printable(built_for), job.architecture));
  }
  if (job.platform != Platform::kube) return require_own_program(job);
  if (site.is_up && job.kube.muster_image.empty()) {
    throw InputError(fmt(
        "the cluster's image holds no muster for {0}; run `muster cluster up` with a muster for {0}, or add "
        "--set kube.muster_image=REGISTRY/muster:TAG",
        job.architecture));
  }
}

void check_rdma(const TrainingJob& job, const std::string& profile_name, Remarks& remarks) {
  if (job.nodes < 2 || job.hardware.gpus_per_node == 0) return;
  const Profile profile = profile_name.empty() ? Profile() : config::load_profile(profile_name);
  // A profile that names no size of machine may simply not say what network its nodes have.
  const bool has_none = profile.rdma_ports ? *profile.rdma_ports == 0 : !profile.vm_sizes.empty();
  const bool asks_for_none = job.platform == Platform::kube && job.kube.rdma_count == 0;
  if (!has_none && !asks_for_none) return;
  remarks.warnings.push_back(
      fmt("{}, so NCCL will use TCP between the {} nodes, which is many times slower{}",
          has_none ? fmt("{} has no RDMA", printable(profile.name)) : "the pods ask for no RDMA device",
          job.nodes, has_none ? "" : "; give a --profile, or set kube.rdma_count"));
}

void require_storage(const TrainingJob& job, double checkpoint_bytes, const JobSite& site,
                     const SchedulerFacts& facts, const Path& folder) {
  const Path seen = job.shares_our_files() ? folder : Path();
  std::optional<StorageRoom> room = stated_room(job.settings);
  if (!room && job.platform == Platform::kube) room = room_of_claim(job, site, facts);
  if (!room && !seen.str().empty()) room = room_in_folder(seen);
  if (!room && job.platform == Platform::slurm && !site.storage.empty())
    room = room_of_site(site, site.storage.front());
  if (room && checkpoint_bytes > 0) require_room(job, checkpoint_bytes, *room, seen);
}

void require_downloads(const TrainingJob& job, const Path& folder) {
  if (contains(Strings{"1", "on", "yes", "true"}, lower(environment("HF_HUB_OFFLINE")))) return;
  for (const Strings& fetch : fetches_of(job, folder)) {
    const auto done = run_program(listing_command(fetch), 2min);
    if (ran_ok(done)) continue;
    std::string said;
    for (const std::string_view line : split(done ? trim(done->errors) : "", '\n'))
      said += (said.empty() ? "" : "\n") + printable(line.starts_with("muster: ") ? after(line, ": ") : line);
    // The pods' Secret may hold a token that this machine lacks.
    const bool may_be_private = !job.kube.secret.empty() && contains(lower(said), "token");
    if (done && done->exit_code == 2 && !may_be_private) {
      throw InputError(
          fmt("the job would fail at `{}`:\n{}\nIf it has its data already, or its nodes have another "
              "Hub, HF_HUB_OFFLINE=1 skips this check.",
              printable(shell_words(fetch)), said));
    }
    notice("the job's data was not checked: " + (said.empty() ? failure_of(done) : last_line(said)));
  }
}

}  // namespace muster::train
