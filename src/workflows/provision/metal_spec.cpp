#include "workflows/provision/metal_spec.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/format.hpp"
#include "workflows/provision/address_range.hpp"
#include "workflows/provision/azure_spec.hpp"

namespace muster::provision {
namespace {

/// For a value that goes into units, exports and mount options, none of which quote alike.
void read_plain(YamlMap& in, const std::string& key, std::string& into, std::string_view others) {
  in.read(key, into);
  if (into.size() <= 1000 && is_made_of(into, others) && !into.starts_with('-')) return;
  in.complain(key,
              fmt("'{}' may hold only letters, digits and {}; not '{}'", key, others, printable(into, 60)));
}

void read_path(YamlMap& in, const std::string& key, std::string& into, bool required = false) {
  read_plain(in, key, into, "/._+-");
  if (into.empty() && !required) return;
  while (into.ends_with('/')) into.pop_back();
  if (!into.starts_with('/') || contains(into + "/", "/../") || contains(into + "/", "/./") ||
      contains(into, "//"))
    in.complain(key, fmt("'{}' must be an absolute path on the nodes, such as /models", key));
}

void read_choice(YamlMap& in, const std::string& key, std::string& into, const Strings& choices) {
  in.read(key, into);
  into = lower(into);
  if (contains(choices, into)) return;
  in.complain(key, into.empty()
                       ? fmt("'{}' is needed; choose from {}", key, join(choices, ", "))
                       : fmt("'{}' cannot be '{}'{}", key, printable(into, 60), suggestion(into, choices)));
}

void read_machines(YamlMap& in, MetalSpec& spec) {
  in.read("name", spec.name);
  if (!is_name(spec.name, 3, 20, "-"))
    in.complain("name", "the cluster's 'name' must be 3 to 20 lowercase letters, digits and hyphens");
  read_choice(in, "gpus", spec.gpus, {"amd", "nvidia", "none"});
  std::string head;
  in.read("head", head);
  try {
    if (!head.empty()) spec.head = parse_host_address(head);
  } catch (const InputError& error) {
    in.complain("head", error.what());
  }
  in.read("subnet", spec.subnet);
  if (const auto range = AddressRange::parse(spec.subnet); range && range->prefix < 32) {
    spec.subnet = range->aligned().str();
  } else if (!spec.subnet.empty()) {
    in.complain("subnet", "'subnet' must be an IPv4 range, such as 10.0.0.0/24");
  }
}

void read_tuning(YamlMap& in, MetalSpec& spec) {
  std::string preset = "compute";
  read_choice(in, "preset", preset, {"compute", "efficient", "peak"});
  spec.tune_flags = {"--preset", preset};
  int watts = 0;
  in.read_whole("power_cap", watts, 30, 3000);
  if (watts != 0) spec.tune_flags.insert(spec.tune_flags.end(), {"--power-cap", std::to_string(watts)});
  in.read_whole("fan_target", spec.fan_target, 25, 105);
  if (spec.fan_target != 0 && spec.gpus != "amd") in.complain("fan_target", "'fan_target' needs 'gpus: amd'");
}

void read_folder(YamlMap& in, SharedFolder& folder, const char* example) {
  read_path(in, "path", folder.path, true);
  read_plain(in, "source", folder.source, "/._+-:,[]");
  if (!folder.source.empty() && (!contains(folder.source, ":/") || folder.source.starts_with(':')))
    in.complain("source", fmt("'source' must be written like {}", example));
}

void read_cephfs(YamlMap& in, MetalSpec& spec) {
  SharedFolder& ceph = spec.cephfs;
  read_folder(in, ceph, "10.0.0.1,10.0.0.2:/");
  read_plain(in, "user", ceph.user, "._-");
  if (ceph.user.starts_with("client.")) ceph.user = std::string(after(ceph.user, "."));
  in.read("secret_file", ceph.secret_file);
  for (const char* key : {"source", "user", "secret_file"}) {
    if (!in.has(key)) in.complain(key, fmt("'cephfs' needs '{}'", key));
  }
  if (!ceph.path.empty() && ceph.path == spec.nfs.path) in.complain("path", "'nfs' has this 'path' already");
}

void read_model(YamlMap& in, MetalSpec& spec) {
  ServedModel& llm = spec.llm;
  read_path(in, "model", llm.model, true);
  read_path(in, "server", llm.server);
  read_path(in, "api_key_file", llm.api_key_file);
  read_plain(in, "image", llm.image, "/._-:@");
  in.read_whole("port", llm.port, 1, 65535);
  if (std::ranges::count(std::initializer_list<int>{80, 3000, 8080, 9428, 9490}, llm.port) != 0)
    in.complain("port", fmt("another of the cluster's services has port {}; try 8000", llm.port));
  in.read("flags", llm.flags);
  if (std::ranges::any_of(llm.flags,
                          [](const std::string& flag) { return before(flag, "=") == "--api-key"; }))
    in.complain("flags", "a key in a command is seen by every user; use 'api_key_file'");
  for (const std::string& flag : llm.flags) {
    if (contains(Strings{"--port", "--name", "--bind", "--stop"}, before(flag, "=")))
      in.complain("flags",
                  fmt("'flags' cannot hold {}: the balancer would miss the server", before(flag, "=")));
  }
  int context = 0;
  in.read_whole("ctx", context, 16, 1 << 24);
  llm.makes_key = llm.api_key_file.empty() && !contains(llm.flags, "--no-api-key");
  if (llm.makes_key) llm.api_key_file = "/etc/muster/llm.key";
  if (context != 0) llm.flags.insert(llm.flags.begin(), {"--ctx", std::to_string(context)});
  if (spec.gpus == "none") llm.flags.insert(llm.flags.begin(), {"--gpus", "none"});
  if (!llm.server.empty() && !llm.image.empty()) in.complain("image", "give 'image' or 'server', not both");
  if (!llm.server.empty()) return;
  if (!spec.containers || spec.gpus == "none")
    in.complain("server",
                "without containers or GPUs, 'llm' needs 'server': the path of llama-server on the nodes");
  if (llm.model.rfind('/') == 0)
    in.complain("model", "the 'model' must be in a folder, for the container to mount");
}

}  // namespace

MetalSpec read_metal_spec(YamlMap& in) {
  MetalSpec spec;
  read_machines(in, spec);
  in.read("drivers", spec.drivers);
  in.read("containers", spec.containers);
  in.read("reboot", spec.reboot);
  in.read("monitoring", spec.monitoring);
  in.section("tune", [&](YamlMap& own) { read_tuning(own, spec); });
  in.section("nfs", [&](YamlMap& own) { read_folder(own, spec.nfs, "filer:/export"); });
  in.section("cephfs", [&](YamlMap& own) { read_cephfs(own, spec); });
  in.section("llm", [&](YamlMap& own) { read_model(own, spec); });
  in.read("variables", spec.variables);
  return spec;
}

}  // namespace muster::provision
