#include "probe/network/verbs.hpp"

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <random>
#include <span>

#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {
namespace {

constexpr int queue_depth = 32;
constexpr size_t message_words = RdmaEnd::message_bytes / sizeof(uint64_t);
constexpr size_t region_bytes = 2 * RdmaEnd::message_bytes;
constexpr unsigned write_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
/// Without relaxed ordering some hosts reach half the link's rate.
constexpr unsigned relaxed_write_access = write_access | IBV_ACCESS_RELAXED_ORDERING;

const SharedLibrary& library() {
  static const SharedLibrary loaded({"libibverbs.so.1"});
  if (!loaded) throw GpuError("libibverbs is not installed: " + loaded.problem(), GapReason::unavailable);
  return loaded;
}

[[noreturn]] void fail(const char* call, int code) {
  if (code == EOPNOTSUPP) {
    throw GpuError(fmt("{}; the adapter has no reliable connections, as AWS's EFA has none",
                       SystemError{code, call}.message()),
                   GapReason::unsupported);
  }
  // These are limits on this user or container, such as on locked memory, and no fault of the adapter.
  const bool limited = code == EPERM || code == EACCES || code == ENOMEM || code == ENOENT;
  throw GpuError(SystemError{code, call}.message(), limited ? GapReason::denied : GapReason::failed);
}

/// Calls a function that makes an object, or sets errno.
template <typename Made, typename... Args>
Made* make(const char* name, Args... arguments) {
  void* function = library().find(name);
  if (function == nullptr) fail(name, ENOSYS);
  Made* made = reinterpret_cast<Made* (*)(Args...)>(function)(arguments...);
  if (made == nullptr) fail(name, errno);
  return made;
}

template <typename... Args>
void call(const char* name, Args... arguments) {
  if (const int code = library().call(name, ENOSYS, arguments...); code != 0)
    fail(name, code > 0 ? code : errno);
}

std::span<ibv_device*> adapters() {
  static const std::span<ibv_device*> listed = [] {
    int count = 0;
    void* list = library().find("ibv_get_device_list");
    ibv_device** first = list == nullptr ? nullptr : reinterpret_cast<ibv_device** (*)(int*)>(list)(&count);
    return std::span(first, first == nullptr ? 0 : static_cast<size_t>(count));
  }();
  return listed;
}

/// The entry of a port's table, in sysfs, with the greatest merit above zero; else entry 0.
template <typename Merit>
int best_entry(const Path& table, const Merit& merit) {
  std::pair<int, int> best{0, 0};
  for (const Path& entry : table.children()) {
    if (const int own = merit(entry); own > best.first)
      best = {own, static_cast<int>(parse_integer(entry.name()).value_or(0))};
  }
  return best.second;
}

/// Two limited members of a partition cannot talk, and a cloud's tenants are limited in the default one.
int partition_index(const Path& port) {
  return best_entry(port / "pkeys",
                    [](const Path& entry) { return parse_integer(entry.text(), 16) > 0x8000 ? 1 : 0; });
}

/// RoCE v2 over IPv4 is what is routed.
int gid_index(const Path& port) {
  return best_entry(port / "gids", [&](const Path& entry) {
    if (!contains((port / "gid_attrs/types" / entry.name()).text(), "v2")) return 0;
    if (contains(entry.text(), ":0000:ffff:")) return 3;
    return entry.text().starts_with("fe80") ? 1 : 2;
  });
}

/// What one end tells the other, as whole numbers.
enum Field : uint8_t { lid, queue, sequence, mtu, key, buffer, gid_high, gid_low, seed, fields };
using Card = std::array<int64_t, fields>;

uint64_t word_of(int64_t seed, size_t index) {
  return static_cast<uint64_t>(seed) + (index * 0x9E3779B97F4A7C15);
}

}  // namespace

struct RdmaEnd::State {
  const SharedLibrary& verbs = library();
  ibv_context* context = nullptr;
  ibv_pd* domain = nullptr;
  ibv_mr* region = nullptr;
  ibv_cq* completions = nullptr;
  ibv_qp* pair = nullptr;
  /// What is sent, then what arrives.
  std::vector<uint64_t> memory;
  /// With a GPU, the adapter works on a copy of that in the GPU's memory.
  Device* gpu = nullptr;
  std::optional<Buffer> gpu_memory;
  /// Where the adapter's memory is.
  Address start = 0;
  uint8_t port = 1;
  bool ethernet = false;
  int gid = 0;
  Card own{};
  Card other{};

  ~State() {
    const auto release = [&](const char* name, auto* object) {
      if (object != nullptr) verbs.call(name, 0, object);
    };
    release("ibv_destroy_qp", pair);
    release("ibv_destroy_cq", completions);
    release("ibv_dereg_mr", region);
    release("ibv_dealloc_pd", domain);
    release("ibv_close_device", context);
  }

  void open(const Path& root, const std::string& name) {
    const std::string adapter(before(name, ":"));
    port = static_cast<uint8_t>(parse_integer(after(name, ":")).value_or(1));
    const auto found =
        std::ranges::find_if(adapters(), [&](const ibv_device* d) { return adapter == d->name; });
    if (found == adapters().end()) throw GpuError("libibverbs does not list it", GapReason::denied);
    context = make<ibv_context>("ibv_open_device", *found);
    ibv_port_attr facts{};  // NOLINT(bugprone-invalid-enum-default-initialization)
    call("ibv_query_port", context, port, &facts);
    if (facts.state != IBV_PORT_ACTIVE) throw GpuError("the port is not active", GapReason::failed);
    ethernet = facts.link_layer == IBV_LINK_LAYER_ETHERNET;
    own[lid] = facts.lid;
    own[mtu] = facts.active_mtu;
    const Path folder = root / "sys/class/infiniband" / adapter / "ports" / std::to_string(port);
    gid = ethernet ? gid_index(folder) : 0;
    ibv_gid address{};
    call("ibv_query_gid", context, port, gid, &address);
    own[gid_high] = static_cast<int64_t>(address.global.subnet_prefix);
    own[gid_low] = static_cast<int64_t>(address.global.interface_id);
    make_queues(ethernet ? 0 : partition_index(folder));
  }

  ibv_mr* register_memory() const {
    void* first = reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
    // A library too old to know relaxed ordering has no ibv_reg_mr_iova2 either.
    if (library().find("ibv_reg_mr_iova2") == nullptr)
      return make<ibv_mr>("ibv_reg_mr", domain, first, region_bytes, static_cast<int>(write_access));
    return make<ibv_mr>("ibv_reg_mr_iova2", domain, first, region_bytes, start, relaxed_write_access);
  }

  /// As NCCL does: by dma-buf, and else by the address, which needs a module such as nvidia-peermem.
  ibv_mr* register_gpu_memory() {
    start = gpu_memory.emplace(*gpu, region_bytes).address();
    gpu->upload(start, memory.data(), region_bytes);
    // A copy from pageable memory may return before it has arrived.
    gpu->read<uint64_t>(start);
    const Fd exported(gpu->export_memory(start, region_bytes));
    if (void* function = library().find("ibv_reg_dmabuf_mr"); function != nullptr && exported) {
      ibv_mr* made = reinterpret_cast<ibv_mr* (*)(ibv_pd*, uint64_t, size_t, uint64_t, int, int)>(function)(
          domain, 0, region_bytes, start, exported.get(), static_cast<int>(relaxed_write_access));
      if (made != nullptr) return made;
    }
    try {
      return register_memory();
    } catch (const GpuError& error) {
      if (error.reason == GapReason::denied) throw;
      throw GpuMemoryRefused(std::string(before(error.what(), ";")));
    }
  }

  void make_queues(int partition) {
    std::random_device random;
    own[seed] = random();
    own[sequence] = random() & 0xFFFFFF;
    memory.resize(2 * message_words);
    for (size_t i = 0; i < message_words; ++i) memory[i] = word_of(own[seed], i);
    domain = make<ibv_pd>("ibv_alloc_pd", context);
    completions = make<ibv_cq>("ibv_create_cq", context, queue_depth, static_cast<void*>(nullptr),
                               static_cast<ibv_comp_channel*>(nullptr), 0);
    ibv_qp_init_attr wanted{.send_cq = completions,
                            .recv_cq = completions,
                            .cap = {queue_depth, 1, 1, 1, 0},
                            .qp_type = IBV_QPT_RC,
                            .sq_sig_all = 1};
    pair = make<ibv_qp>("ibv_create_qp", domain, &wanted);
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the mask leaves the rest out.
    ibv_qp_attr initial{.qp_state = IBV_QPS_INIT,
                        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                        .pkey_index = static_cast<uint16_t>(partition),
                        .port_num = port};
    call("ibv_modify_qp", pair, &initial,
         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    own[queue] = pair->qp_num;
    start = reinterpret_cast<Address>(memory.data());
    region = gpu != nullptr ? register_gpu_memory() : register_memory();
    own[key] = region->rkey;
    own[buffer] = static_cast<int64_t>(start + message_bytes);
  }

  void post() const {
    ibv_sge source{start, message_bytes, region->lkey};
    ibv_send_wr write{.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    write.wr.rdma = {static_cast<uint64_t>(other[buffer]), static_cast<uint32_t>(other[key])};
    ibv_send_wr* refused = nullptr;
    if (const int code = ibv_post_send(pair, &write, &refused); code != 0) fail("ibv_post_send", code);
  }

  bool completed() const {
    ibv_wc done{};
    const int count = ibv_poll_cq(completions, 1, &done);
    if (count < 0) fail("ibv_poll_cq", EIO);
    if (count > 0 && done.status != IBV_WC_SUCCESS) {
      throw GpuError(fmt("an RDMA write failed: {}", make<const char>("ibv_wc_status_str", done.status)),
                     GapReason::failed, true);
    }
    return count > 0;
  }
};

RdmaEnd::RdmaEnd(const Path& root, const std::string& port, Device* gpu) : state_(std::make_unique<State>()) {
  state_->gpu = gpu;
  state_->open(root, port);
}

RdmaEnd::~RdmaEnd() = default;

std::string RdmaEnd::address() const {
  Strings numbers;
  for (const int64_t number : state_->own) numbers.push_back(std::to_string(number));
  return join(numbers, ",");
}

void RdmaEnd::connect(const std::string& other) {
  const auto numbers = split(other, ',');
  if (numbers.size() != fields) throw GpuError("the other end did not open its port", GapReason::failed);
  Card& far = state_->other;
  std::ranges::transform(numbers, far.begin(),
                         [](std::string_view text) { return parse_integer(text).value_or(0); });

  ibv_qp_attr next{.qp_state = IBV_QPS_RTR,
                   .path_mtu = static_cast<ibv_mtu>(std::min(far[mtu], state_->own[mtu])),
                   .rq_psn = static_cast<uint32_t>(far[sequence]),
                   .sq_psn = static_cast<uint32_t>(state_->own[sequence]),
                   .dest_qp_num = static_cast<uint32_t>(far[queue]),
                   .max_rd_atomic = 1,
                   .max_dest_rd_atomic = 1,
                   .min_rnr_timer = 12,
                   // A write is given up after 8 tries of 0.27 s.
                   .timeout = 16,
                   .retry_cnt = 7,
                   .rnr_retry = 7};
  next.ah_attr.dlid = static_cast<uint16_t>(far[lid]);
  next.ah_attr.port_num = state_->port;
  // A virtual function needs the global header too, and InfiniBand always allows it.
  next.ah_attr.is_global = 1;
  next.ah_attr.grh.dgid.global = {static_cast<uint64_t>(far[gid_high]), static_cast<uint64_t>(far[gid_low])};
  next.ah_attr.grh.sgid_index = static_cast<uint8_t>(state_->gid);
  next.ah_attr.grh.hop_limit = state_->ethernet ? 255 : 1;
  call("ibv_modify_qp", state_->pair, &next,
       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  next.qp_state = IBV_QPS_RTS;
  call("ibv_modify_qp", state_->pair, &next,
       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
           IBV_QP_MAX_QP_RD_ATOMIC);
}

double RdmaEnd::write_for(Seconds duration) {
  const Instant start = steady_now();
  Instant first;
  Instant last;
  double counted = -1;
  for (int i = 0; i < queue_depth; ++i) state_->post();
  for (int pending = queue_depth; pending > 0;) {
    if (!state_->completed()) continue;
    last = steady_now();
    // The first tenth warms the adapter's caches.
    if (counted < 0 && last - start < duration / 10) {
      state_->post();
      continue;
    }
    if (++counted == 0) first = last;
    if (last - start < duration) {
      state_->post();
    } else {
      --pending;
    }
  }
  return counted * message_bytes / (last - first).count();
}

double RdmaEnd::wrong_words() const {
  if (state_->gpu != nullptr) state_->gpu->download(state_->memory.data(), state_->start, region_bytes);
  double wrong = 0;
  for (size_t i = 0; i < message_words; ++i)
    wrong += state_->memory[message_words + i] != word_of(state_->other[seed], i) ? 1 : 0;
  return wrong;
}

void require_verbs() {
  if (adapters().empty())
    throw GpuError("libibverbs lists no adapter; is /dev/infiniband visible here?", GapReason::denied);
}

}  // namespace muster::probe
