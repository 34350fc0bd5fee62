#include "probe/gpu/commons.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <array>

#include "util/clock.hpp"

namespace muster::probe {
namespace {

bool set_lock(const Fd& file, int command, short type) {
  struct flock whole{};
  whole.l_type = type;
  return fcntl(file.get(), command, &whole) == 0;
}

std::array<iovec, 2> pieces_of(UnitTables& tables) {
  return {{{tables.operands.data(), std::span(tables.operands).size_bytes()},
           {tables.answers.data(), std::span(tables.answers).size_bytes()}}};
}

}  // namespace

GpuCommons::GpuCommons()
    : turn_(memfd_create("muster-turn", MFD_CLOEXEC)), tables_(memfd_create("muster-tables", MFD_CLOEXEC)) {}

bool GpuCommons::try_turn() const { return !turn_ || set_lock(turn_, F_SETLK, F_WRLCK); }

void GpuCommons::await_turn() const {
  const Instant deadline = steady_now() + 5s;
  while (!try_turn() && steady_now() < deadline) sleep_for(2ms);
}

void GpuCommons::end_turn() const { set_lock(turn_, F_SETLK, F_UNLCK); }

UnitTables GpuCommons::unit_tables(uint32_t seed) const {
  UnitTables tables{seed, std::vector<kernels::Operands>(operand_kinds * places_in_a_table),
                    std::vector<uint32_t>(unit_tests().size() * places_in_a_table)};
  const auto pieces = pieces_of(tables);
  set_lock(tables_, F_SETLKW, F_WRLCK);
  if (std::cmp_not_equal(preadv(tables_.get(), pieces.data(), pieces.size(), 0),
                         pieces[0].iov_len + pieces[1].iov_len)) {
    tables = make_unit_tables(seed);
    // If this fails, the next process works them out again.
    std::ignore = pwritev(tables_.get(), pieces_of(tables).data(), pieces.size(), 0);
  }
  set_lock(tables_, F_SETLK, F_UNLCK);
  return tables;
}

}  // namespace muster::probe
