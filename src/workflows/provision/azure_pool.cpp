// An entry of "pools".

#include <algorithm>

#include "config/profile_file.hpp"
#include "util/format.hpp"
#include "workflows/provision/azure_spec.hpp"

namespace muster::provision {
namespace {

constexpr std::string_view size_prefix = "Standard_";

void read_size(YamlMap& in, Pool& pool) {
  std::string given;
  in.read("size", given);
  const bool is_whole = lower(given).starts_with(lower(size_prefix));
  const std::string size = std::string(size_prefix) + given.substr(is_whole ? size_prefix.size() : 0);
  Strings known;
  for (const Profile& profile : config::builtin_profiles()) {
    for (const std::string& own : profile.vm_sizes) {
      known.push_back(own);
      if (!equal_ignoring_case(own, size)) continue;
      pool.size = own;
      pool.profile = &profile;
    }
  }
  if (!pool.size.empty()) return;
  // Every size of the N family has accelerators, and no other size has.
  const bool has_gpus = lower(size).starts_with("standard_n");
  if (given.empty()) {
    in.complain("size", "a pool needs a 'size'; choose from " + join(known, ", "));
  } else if (has_gpus || cores_of_size(size) == 0) {
    in.complain("size", fmt("muster has no profile of a '{}', so it could not check such a node{}",
                            printable(given, 60), suggestion(given, known)));
  } else {
    pool.size = size;
    pool.cpu_cores = cores_of_size(size);
  }
}

}  // namespace

int cores_of_size(const std::string& size) {
  const size_t digit = size.find_first_of("123456789");
  if (!size.starts_with(size_prefix) || !is_made_of(size, "_-") || digit == std::string::npos) return 0;
  const size_t end = size.find_first_not_of("0123456789", digit);
  const int64_t cores = parse_integer(size.substr(digit, end - digit)).value_or(0);
  return cores <= 2000 ? static_cast<int>(cores) : 0;
}

Pool read_pool(YamlMap& in, const std::vector<Pool>& others) {
  static const Profile none;
  Pool pool{.profile = &none};
  read_size(in, pool);
  pool.name = pool.cpu_only() ? "cpu" : "gpu";
  in.read("name", pool.name);
  if (std::ranges::count(others, pool.name, &Pool::name) != 0) {
    in.complain("name",
                fmt("two pools are named '{}'; give each a 'name' of its own", printable(pool.name, 60)));
  }
  in.read_whole("count", pool.count, 1, 1000);
  if (!in.has("count")) in.complain("count", "a pool needs the 'count' of its nodes");
  pool.least = pool.count;
  in.read_whole("min_count", pool.least, 1, pool.count > 0 ? pool.count : 1000);
  in.read("spot", pool.spot);
  return pool;
}

}  // namespace muster::provision
