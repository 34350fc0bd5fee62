// The section "cluster" of a file that says "platform: metal". docs/how-to/own-machines.md is the manual.
#pragma once

#include <optional>
#include <string>

#include "util/host_list.hpp"
#include "util/input/yaml.hpp"

namespace muster::provision {

struct SharedFolder {
  /// Where the nodes see it; empty if there is none.
  std::string path;
  std::string source;
  std::string user;
  std::string secret_file;
};

struct ServedModel {
  /// Empty if nothing is served.
  std::string model;
  std::string image;
  std::string server;
  std::string api_key_file;
  /// Where the user gives no key and does not opt out, one is made here and copied to `api_key_file`.
  bool makes_key = false;
  /// For `muster llm serve`.
  Strings flags;
  int port = 8000;
};

struct MetalSpec {
  std::string name;
  /// "amd", "nvidia" or "none".
  std::string gpus;
  /// The first node, if it has no name.
  HostAddress head;
  std::string subnet;
  bool drivers = true;
  bool containers = true;
  bool reboot = false;
  bool monitoring = true;
  /// For `muster tune apply`; empty if nothing is tuned.
  Strings tune_flags;
  int fan_target = 0;
  SharedFolder nfs;
  SharedFolder cephfs;
  ServedModel llm;
  /// A file of the roles' own variables.
  std::string variables;
};

/// Reports each mistake to `in`.
MetalSpec read_metal_spec(YamlMap& in);

}  // namespace muster::provision
