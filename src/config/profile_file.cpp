#include "config/profile_file.hpp"

#include <algorithm>

#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/input/yaml.hpp"

namespace muster::config {
namespace {

Strings builtin_names() {
  Strings names;
  for (const EmbeddedFile& file : profile_files()) names.emplace_back(before(file.name, ".yaml"));
  return names;
}

void read_mount(YamlMap& in, Profile& profile) {
  ExpectedMount mount;
  in.read("path", mount.path);
  in.read("writable", mount.writable);
  in.read("min_free_gib", mount.min_free_gib);
  if (!mount.path.starts_with('/')) in.complain("path", "a mount needs a 'path' that starts with /");
  while (mount.path.size() > 1 && mount.path.ends_with('/')) mount.path.pop_back();
  profile.mounts.push_back(std::move(mount));
}

/// Profiles that release 0.1.0 wrote name its timing of the GEMM. The same kernel is no slower as it is timed
/// now, so their figure still accuses no sound GPU. The old name stays too, for the runs that have it.
void carry_over_to_present_timing(Expectation expected, Profile& profile) {
  if (expected.reading != metric::gemm_bf16.name || !expected.method.ends_with("/1s+1s")) return;
  expected.method = expected.method.substr(0, expected.method.rfind('/')) + "/0.25s+1.25s";
  const auto is_measured_again = [&](const Expectation& other) {
    return !other.built_in && other.reading == expected.reading && other.method == expected.method;
  };
  if (std::ranges::none_of(profile.expectations, is_measured_again)) profile.expect(std::move(expected));
}

void read_expectation(YamlMap& in, Profile& profile) {
  Strings speeds;
  for (const Metric* speed : metric::speeds) speeds.emplace_back(speed->name);
  for (const Metric* speed : metric::link_speeds) speeds.emplace_back(speed->name);
  Expectation expected;
  in.read("reading", expected.reading);
  in.read("method", expected.method);
  in.read("typical", expected.typical);
  in.read("floor", expected.floor);
  in.read("warn_below", expected.warn_below);
  in.read_remark("source", expected.source);
  if (!contains(speeds, expected.reading)) {
    in.complain("reading", fmt("'{}' is not a speed that muster measures{}", printable(expected.reading),
                               suggestion(expected.reading, speeds)));
  }
  if (expected.method.empty())
    in.complain("method", "an expectation needs the 'method' of its reading, as `--format json` shows it");
  if (expected.typical.has_value() == expected.floor.has_value())
    in.complain("floor", "give either 'typical' or 'floor'");
  carry_over_to_present_timing(expected, profile);
  profile.expect(std::move(expected));
}

void read_nccl_environment(YamlMap& top, Profile& profile) {
  Strings settings;
  top.read("nccl_environment", settings);
  for (const std::string& setting : settings) {
    const std::string name(before(setting, "="));
    if (name == setting || !is_variable(name)) {
      top.complain("nccl_environment", fmt("'{}' is not a setting; write NAME=VALUE", printable(setting)));
      continue;
    }
    std::erase_if(profile.nccl_environment, [&](const auto& old) { return old.first == name; });
    if (!setting.ends_with('=')) profile.nccl_environment.emplace_back(name, setting.substr(name.size() + 1));
  }
}

Profile parse_profile(const std::string& file, const std::string& text, const std::string& default_name);

Profile parse_builtin(const std::string& name) {
  const std::string file = name + ".yaml";
  Profile profile = parse_profile(file, std::string(embedded_content(profile_files(), file)), name);
  for (Expectation& expected : profile.expectations) expected.built_in = true;
  return profile;
}

void read_parts(YamlMap& top, Profile& profile) {
  top.section("host", [&](YamlMap& in) {
    in.read("cpus", profile.cpus);
    in.read("memory_gib", profile.memory_gib);
    in.read("memory_tolerance_percent", profile.memory_tolerance);
    in.read("numa_nodes", profile.numa_nodes);
    in.read("nvme_drives", profile.nvme_drives);
    in.read("modules", profile.modules);
    in.read("services", profile.services);
    in.each("mounts", [&](YamlMap& mount) { read_mount(mount, profile); });
  });
  top.section("gpu", [&](YamlMap& in) {
    in.read("count", profile.gpus);
    in.read("pcie_width", profile.gpu_pcie_width);
    in.read("nvlinks", profile.nvlinks);
    in.read("ecc", profile.ecc);
    in.read("mig", profile.mig);
    in.read("min_driver", profile.min_driver);
  });
  top.section("rated", [&](YamlMap& in) {
    in.read("bf16_tflops", profile.rated.bf16_tflops);
    in.read("fp8_tflops", profile.rated.fp8_tflops);
    in.read("memory_gbs", profile.rated.memory_gbs);
    in.read("links_gbs", profile.rated.links_gbs);
    in.read("source", profile.rated.source);
  });
  top.section("network", [&](YamlMap& in) {
    in.read("rdma_ports", profile.rdma_ports);
    in.read("rdma_rate_gbps", profile.rdma_rate);
    in.read("interfaces", profile.interfaces);
  });
  top.section("assume", [&](YamlMap& in) {
    in.read("architecture", profile.assumed.architecture);
    in.read("gpu_vendor", profile.assumed.gpu_vendor);
    in.read("kernel", profile.assumed.kernel);
    in.read("imex", profile.assumed.imex);
  });
}

Profile parse_profile(const std::string& file, const std::string& text, const std::string& default_name) {
  Profile profile;
  YamlMap::read_document(file, text, [&](YamlMap& top) {
    std::string base;
    top.read("extends", base);
    if (contains(builtin_names(), base)) {
      profile = parse_builtin(base);
      profile.vm_sizes.clear();
      profile.gpu_models.clear();
    } else if (!base.empty()) {
      top.complain("extends", fmt("there is no built-in profile '{}'{}", printable(base),
                                  suggestion(base, builtin_names())));
    }
    profile.name = default_name;
    top.read("name", profile.name);
    top.read_remark("description", profile.description);
    top.read_remark("source", profile.source);
    top.section("match", [&](YamlMap& in) {
      in.read("vm_sizes", profile.vm_sizes);
      in.read("gpu_models", profile.gpu_models);
    });
    read_parts(top, profile);
    read_nccl_environment(top, profile);
    top.each("expect", [&](YamlMap& in) { read_expectation(in, profile); });
  });
  return profile;
}

}  // namespace

const std::vector<Profile>& builtin_profiles() {
  static const std::vector<Profile> profiles = [] {
    std::vector<Profile> parsed;
    for (const std::string& name : builtin_names()) parsed.push_back(parse_builtin(name));
    return parsed;
  }();
  return profiles;
}

Profile load_profile(const std::string& name_or_path) {
  if (contains(builtin_names(), lower(name_or_path))) return parse_builtin(lower(name_or_path));
  if (!Path(name_or_path).exists() && !contains(name_or_path, "/") && !contains(name_or_path, ".y")) {
    throw InputError(fmt("there is no profile or file '{}'{}", printable(name_or_path),
                         suggestion(name_or_path, builtin_names())));
  }
  return parse_profile(name_or_path, read_yaml_file(name_or_path),
                       std::string(before(base_name(name_or_path), ".y")));
}

}  // namespace muster::config
