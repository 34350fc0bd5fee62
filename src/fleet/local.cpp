#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "fleet/transport.hpp"
#include "model/frames.hpp"

namespace muster {
namespace {

class Local final : public Transport {
 public:
  Local() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    // In a hook or a job, Slurm says what it calls this node.
    const std::string slurm_name = environment("SLURMD_NODENAME");
    names_.push_back(slurm_name.empty() ? name.data() : slurm_name);
  }

  std::string_view kind() const override { return "local"; }

  std::vector<Route> new_routes() override {
    const Path probe = program_folder() / "muster-probe";
    return {{{0}, {probe.str(), "serve", std::string(any_node), std::to_string(probe_patience)}}};
  }
};

}  // namespace

std::unique_ptr<Transport> local_transport() { return std::make_unique<Local>(); }

}  // namespace muster
