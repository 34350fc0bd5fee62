#include "probe/network/nccl.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "model/nccl_topology.hpp"
#include "probe/amd/hip.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

// From nccl.h.
struct UniqueId {
  std::array<unsigned char, 128> bytes;
};
constexpr int float32 = 7;
constexpr int sum = 0;
constexpr int invalid_usage = 5;
constexpr void* default_stream = nullptr;

std::string path_of(const Fd& file) { return fmt("/proc/self/fd/{}", file.get()); }

/// A profile names the file and the interface of its vendor's image, which a node of that type may lack.
bool applies_here(std::string_view name, const std::string& value) {
  if (name == "NCCL_TOPO_FILE") return Path(value).exists();
  const bool plain = value.find_first_of("^=,") == std::string::npos;
  return name != "NCCL_SOCKET_IFNAME" || !plain || !Path("/sys/class/net").children(value).empty();
}

/// Where the profile's topology file is missing, as in a container, muster's own takes its place.
void offer_topology(const std::string& missing) {
  const std::string text = nccl_topology_for(missing);
  if (text.empty()) return;
  // The library reads it whenever a communicator is made.
  static const Fd file(memfd_create("muster-topology", MFD_CLOEXEC));
  if (file && write_all(file.get(), text)) setenv("NCCL_TOPO_FILE", path_of(file).c_str(), 0);
}

/// Gives the file that the library will log to.
Fd set_environment(const Traffic& traffic) {
  for (const Strings* list : {&traffic.defaults, &traffic.settings}) {
    const bool forced = list == &traffic.settings;
    for (const std::string& setting : *list) {
      const std::string name(before(setting, "="));
      const std::string value(after(setting, "="));
      if (forced || applies_here(name, value)) {
        setenv(name.c_str(), value.c_str(), forced ? 1 : 0);
      } else if (name == "NCCL_TOPO_FILE") {
        offer_topology(value);
      }
    }
  }
  // Only the log says which transports were chosen.
  Fd log(memfd_create("muster-nccl", MFD_CLOEXEC));
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT,NET", 1);
  setenv("NCCL_DEBUG_FILE", path_of(log).c_str(), 1);
  // A fixed id would have a well-known port and no secret; the RAS service listens on another such port.
  unsetenv("NCCL_COMM_ID");
  setenv("NCCL_RAS_ENABLE", "0", 1);
  return log;
}

Strings candidates(const std::string& path, std::string_view vendor) {
  if (!path.empty()) return {path};
  if (vendor == "amd") return rocm_candidates({"librccl.so.1"});
  return {"libnccl.so.2", "/usr/local/cuda/lib64/libnccl.so.2", "/usr/local/lib/libnccl.so.2"};
}

}  // namespace

template <typename... Args>
void Nccl::call(const char* function, Args... arguments) const {
  const int code = library_.call(function, invalid_usage, arguments...);
  if (code == 0) return;
  const auto describe = reinterpret_cast<const char* (*)(int)>(library_.find("ncclGetErrorString"));
  const std::string_view meaning = before(describe != nullptr ? describe(code) : "an error", " (run with");
  const std::string warning = notes().warning;
  throw GpuError(fmt("{}: {}{}", function, meaning, warning.empty() ? "" : ": " + warning),
                 GapReason::failed);
}

Nccl::Nccl(const Traffic& traffic, std::string_view vendor)
    : log_(set_environment(traffic)),
      library_(candidates(traffic.library, vendor)),
      name_(vendor == "amd" ? "RCCL" : "NCCL") {
  if (!library_)
    throw GpuError(fmt("{} was not found: {}", name_, library_.problem()), GapReason::unavailable);
  call("ncclGetVersion", &version_);
  // Before 2.9 the minor version had one digit.
  const int major = version_ < 10000 ? 1000 : 10000;
  name_ += fmt(" {}.{}.{}", version_ / major, version_ % major / 100, version_ % 100);
}

health::NcclNotes Nccl::notes() const {
  health::NcclNotes notes;
  const std::string text = read_file(path_of(log_), size_t{256} << 20).value_or("");
  for (const std::string_view line : split(text, '\n')) notes.take(line);
  return notes;
}

std::string Nccl::make_id() const {
  UniqueId id{};
  call("ncclGetUniqueId", &id);
  std::string text;
  for (const unsigned char byte : id.bytes) text += fmt("{:02x}", byte);
  return text;
}

Nccl::Communicator Nccl::join(const std::string& id, int ranks, int rank) const {
  UniqueId unique{};
  for (size_t i = 0; i < unique.bytes.size() && 2 * i < id.size(); ++i)
    unique.bytes[i] = static_cast<unsigned char>(parse_integer(id.substr(2 * i, 2), 16).value_or(0));
  Communicator communicator = nullptr;
  call("ncclCommInitRank", &communicator, ranks, unique, rank);
  return communicator;
}

void Nccl::enqueue(Collective collective, Communicator communicator, int ranks, int rank, Address from,
                   Address to, size_t count) const {
  const auto swap = [&](size_t offset, int receiver, int sender) {
    call("ncclSend", from + offset, count, float32, receiver, communicator, default_stream);
    call("ncclRecv", to + offset, count, float32, sender, communicator, default_stream);
  };
  switch (collective) {
    case Collective::all_reduce:
      return call("ncclAllReduce", from, to, count, float32, sum, communicator, default_stream);
    case Collective::all_gather:
      return call("ncclAllGather", from, to, count, float32, communicator, default_stream);
    case Collective::reduce_scatter:
      return call("ncclReduceScatter", from, to, count, float32, sum, communicator, default_stream);
    case Collective::broadcast:
      return call("ncclBroadcast", from, to, count, float32, 0, communicator, default_stream);
    case Collective::alltoall:
      call("ncclGroupStart");
      for (int peer = 0; peer < ranks; ++peer)
        swap(static_cast<size_t>(peer) * count * sizeof(float), peer, peer);
      return call("ncclGroupEnd");
    case Collective::sendrecv:
      call("ncclGroupStart");
      swap(0, (rank + 1) % ranks, (rank + ranks - 1) % ranks);
      return call("ncclGroupEnd");
  }
}

}  // namespace muster::probe
