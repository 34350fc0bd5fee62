// The layouts and constants of nvml.h that muster uses.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace muster::probe::nvml {

/// A versioned structure starts with its size, and its version in the top byte.
template <typename Struct>
constexpr unsigned version(unsigned number) {
  return sizeof(Struct) | number << 24;
}

inline constexpr int sm_clock = 1;
inline constexpr int memory_clock = 2;
inline constexpr int slowdown_threshold = 1;
inline constexpr int memory_threshold = 2;
inline constexpr int corrected = 0;
inline constexpr int uncorrected = 1;
inline constexpr int since_reset = 0;
inline constexpr int lifetime = 1;

namespace field {
inline constexpr unsigned nvlink_flit_crc_total = 38;
inline constexpr unsigned nvlink_data_crc_total = 45;
inline constexpr unsigned nvlink_replay_total = 52;
inline constexpr unsigned nvlink_recovery_total = 59;
inline constexpr unsigned memory_temperature = 82;
inline constexpr unsigned nvlink_count = 91;
inline constexpr unsigned nvlink_replay = 161;
inline constexpr unsigned nvlink_recovery = 162;
inline constexpr unsigned nvlink_crc = 163;
inline constexpr unsigned c2c_count = 170;
inline constexpr unsigned pcie_corrected = 173;
inline constexpr unsigned slowdown_margin = 194;
inline constexpr unsigned nvlink_receive_errors = 208;
inline constexpr unsigned nvlink_recovery_events = 215;
inline constexpr unsigned nvlink_effective_ber = 220;
inline constexpr unsigned nvlink_symbol_errors = 221;
inline constexpr unsigned nvlink_symbol_ber = 222;
inline constexpr unsigned recovery_action = 230;
inline constexpr unsigned c2c_crc_errors = 231;
inline constexpr unsigned c2c_replays = 232;
/// Software thermal, then hardware thermal, then the power brake. The nvml.h of CUDA 12.9 numbers them
/// differently from that of CUDA 13, and each uses the other's numbers for something else.
inline constexpr unsigned first_slowdown_time = 269;
inline constexpr unsigned first_slowdown_time_in_575 = 251;
}  // namespace field

/// From driver 580 on.
struct Repairs {
  unsigned tag = version<Repairs>(1);
  unsigned channel_pending;
  unsigned tpc_pending;
};

/// nvml.h has the flag alone; NVIDIA's Python binding and DCGM put a version before it.
struct Unrepairable {
  unsigned tag_or_flag = version<Unrepairable>(1);
  unsigned flag;
};

struct FieldValue {
  unsigned id;
  unsigned scope;
  int64_t timestamp;
  int64_t latency;
  int type;
  int status;
  uint64_t value;

  double number() const {
    switch (type) {
      case 0:
        return std::bit_cast<double>(value);
      case 1:
        return static_cast<uint32_t>(value);
      case 4:
        return static_cast<double>(static_cast<int64_t>(value));
      case 5:
        return static_cast<int32_t>(value);
      case 6:
        return static_cast<uint16_t>(value);
      default:
        return static_cast<double>(value);
    }
  }
};

struct PciInfo {
  std::array<char, 16> short_bus_id;
  std::array<unsigned, 5> numbers;
  std::array<char, 32> bus_id;
};

struct Memory {
  unsigned tag = version<Memory>(2);
  uint64_t total;
  uint64_t reserved;
  uint64_t free;
  uint64_t used;
};

struct Process {
  unsigned pid;
  uint64_t bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct Margin {
  unsigned tag = version<Margin>(1);
  int degrees;
};

struct SramErrors {
  unsigned tag = version<SramErrors>(1);
  std::array<uint64_t, 3> lifetime;
  uint64_t parity;
  uint64_t double_bit;
  uint64_t corrected;
  std::array<uint64_t, 5> by_unit;
  unsigned threshold_exceeded;
};

struct FabricBasics {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

struct Fabric {
  unsigned tag = version<Fabric>(2);
  FabricBasics basics;
  unsigned health;
};

/// From driver 580 on.
struct SummedFabric {
  Fabric fabric{.tag = version<SummedFabric>(3)};
  unsigned char summary;
};

struct PlatformInfo {
  unsigned tag = version<PlatformInfo>(2);
  std::array<unsigned char, 16> guid;
  std::array<char, 16> chassis;
  std::array<unsigned char, 5> place;
};

}  // namespace muster::probe::nvml
