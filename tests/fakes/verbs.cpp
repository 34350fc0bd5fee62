// A fake for libibverbs, with adapters ib0 and up. It holds its caller to the rules of a reliable
// connection, and a write really lands in the other process's memory.
// Preloaded, it also simulates the time that writes take, so that a busy machine does not change their rate.
//   ports          how many adapters there are (for all)
//   verbs_gbps     its speed; a connection has that of its slower end. With 0, writes fail
//   verbs_down     its port is down
//   verbs_garbles  what it writes has a wrong bit
//   gpudirect_gbps, gpudirect_garbles  the same, for memory that was registered as a dma-buf

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "scenario.hpp"

#undef ibv_query_port
#undef ibv_reg_mr

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

namespace {

using Clock = std::chrono::steady_clock;

/// What the clock will say when this thread next looks.
thread_local std::optional<Clock::time_point> simulated;

constexpr uint32_t gpu_key = 5;

int number_of(const ibv_context* context) { return std::stoi(context->device->name + 2); }
double speed_of(const ibv_context* context) {
  return scenario::number(number_of(context), "verbs_gbps", 390);
}

struct Completions : ibv_cq {
  std::deque<Clock::time_point> due;
  Clock::time_point free_at;
  bool broken = false;
};

/// Its number is its process's id, and its port's LID is its speed: the other end needs no more.
struct QueuePair : ibv_qp {
  ibv_qp_attr far{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  double speed = 0;
  bool written = false;
};

int post_send(ibv_qp* handle, ibv_send_wr* write, ibv_send_wr** /*refused*/) {
  auto* pair = static_cast<QueuePair*>(handle);
  auto* queue = static_cast<Completions*>(pair->send_cq);
  if (pair->state != IBV_QPS_RTS || write->opcode != IBV_WR_RDMA_WRITE || write->wr.rdma.rkey != 77)
    return EINVAL;
  if (std::cmp_greater_equal(queue->due.size(), queue->cqe)) return ENOMEM;
  const bool from_a_gpu = write->sg_list->lkey == gpu_key;
  const int number = number_of(pair->context);
  const double speed =
      from_a_gpu ? std::min(pair->speed, scenario::number(number, "gpudirect_gbps", 390)) : pair->speed;
  queue->broken = queue->broken || speed == 0;
  if (!std::exchange(pair->written, true) && !queue->broken) {
    const auto* from = reinterpret_cast<const char*>(write->sg_list->addr);
    std::vector<char> bytes(from, from + write->sg_list->length);
    bytes[5] = static_cast<char>(bytes[5] ^ static_cast<int>(scenario::number(
                                                number, from_a_gpu ? "gpudirect_garbles" : "verbs_garbles")));
    const iovec source{bytes.data(), bytes.size()};
    const iovec target{reinterpret_cast<void*>(write->wr.rdma.remote_addr), bytes.size()};
    queue->broken =
        process_vm_writev(static_cast<pid_t>(pair->far.dest_qp_num), &source, 1, &target, 1, 0) < 0;
    queue->free_at = Clock::now();
  }
  queue->free_at += std::chrono::nanoseconds(
      queue->broken ? 0 : static_cast<int64_t>(write->sg_list->length * 8.0 / speed));
  queue->due.push_back(queue->free_at);
  return 0;
}

int poll_cq(ibv_cq* handle, int /*most*/, ibv_wc* done) {
  auto* queue = static_cast<Completions*>(handle);
  if (queue->due.empty()) return 0;
  simulated = queue->due.front();
  queue->due.pop_front();
  done->status = queue->broken ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS;
  return 1;
}

}  // namespace

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC || !simulated)
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const int64_t nanoseconds = std::exchange(simulated, std::nullopt)->time_since_epoch().count();
  *time = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  return 0;
}

ibv_device** ibv_get_device_list(int* count) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  static std::array<ibv_device, 32> devices;
  static std::array<ibv_device*, 32> list;
  *count = static_cast<int>(scenario::number(-1, "ports"));
  for (size_t i = 0; i < devices.size(); ++i) {
    std::snprintf(devices[i].name, sizeof devices[i].name, "ib%zu", i);
    list[i] = &devices[i];
  }
  return list.data();
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device};
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

int ibv_query_port(ibv_context* context, uint8_t port, _compat_ibv_port_attr* older) {
  auto* facts = reinterpret_cast<ibv_port_attr*>(older);
  facts->state = scenario::number(number_of(context), "verbs_down") != 0 ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
  facts->active_mtu = IBV_MTU_4096;
  facts->link_layer = IBV_LINK_LAYER_INFINIBAND;
  facts->lid = static_cast<uint16_t>(speed_of(context));
  return port == 1 ? scenario::misbehave(number_of(context), __func__) : EINVAL;
}

int ibv_query_gid(ibv_context* /*context*/, uint8_t /*port*/, int /*index*/, ibv_gid* gid) {
  gid->raw[0] = 0xFE;
  gid->raw[15] = 0x99;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* start, size_t length, uint64_t iova, unsigned access) {
  const bool sound = iova == reinterpret_cast<uint64_t>(start) && (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  errno = sound ? scenario::misbehave(number_of(domain->context), "ibv_reg_mr") : EINVAL;
  return errno != 0 ? nullptr
                    : new ibv_mr{.addr = start,
                                 .length = length,
                                 .rkey = (access & IBV_ACCESS_REMOTE_WRITE) != 0 ? 77U : 0};
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  if (offset != 0 || fcntl(fd, F_GETFD) < 0 || (access & IBV_ACCESS_REMOTE_WRITE) == 0) {
    errno = EINVAL;
    return nullptr;
  }
  errno = scenario::misbehave(number_of(domain->context), __func__);
  if (errno != 0) return nullptr;
  return new ibv_mr{.addr = reinterpret_cast<void*>(iova), .length = length, .lkey = gpu_key, .rkey = 77};
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* /*own*/, ibv_comp_channel* /*channel*/,
                      int /*vector*/) {
  return new Completions{{.context = context, .cqe = entries}};
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  errno = scenario::misbehave(number_of(domain->context), __func__);
  if (errno != 0) return nullptr;
  return new QueuePair{{.context = domain->context,
                        .send_cq = wanted->send_cq,
                        .qp_num = static_cast<uint32_t>(getpid()),
                        .qp_type = IBV_QPT_RC}};
}

/// The attributes that ibv_modify_qp(3) requires for each step.
int ibv_modify_qp(ibv_qp* handle, ibv_qp_attr* next, int given) {
  constexpr std::array required{IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                                IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                                IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT};
  auto* pair = static_cast<QueuePair*>(handle);
  if (next->qp_state != pair->state + 1 || given != required.at(pair->state)) return EINVAL;
  pair->state = next->qp_state;
  const int number = number_of(pair->context);
  if (pair->state == IBV_QPS_INIT)
    return next->pkey_index == scenario::number(number, "verbs_pkey_index") ? 0 : EINVAL;
  if (pair->state != IBV_QPS_RTR) return 0;
  pair->far = *next;
  pair->speed = std::min<double>(speed_of(pair->context), next->ah_attr.dlid);
  const bool addressed = next->ah_attr.grh.dgid.raw[0] == 0xFE && next->ah_attr.grh.dgid.raw[15] == 0x99;
  return addressed && next->path_mtu == IBV_MTU_4096 ? 0 : EINVAL;
}

const char* ibv_wc_status_str(ibv_wc_status /*status*/) { return "transport retry counter exceeded"; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
