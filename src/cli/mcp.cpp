// muster mcp.

#include "cli/command.hpp"
#include "cli/options/values.hpp"
#include "mcp/transports.hpp"

namespace muster::cli {
namespace {

struct McpArguments {
  mcp::ServerSettings settings;
  std::string login;
  bool load = false;
  bool changes = false;
  bool commands = false;
  bool http = false;
  std::string host;
  std::optional<int> port;
  std::string token_file;

  Options options() {
    return {
        {"--login", "[USER@]HOST[:PORT]", "The login node (default: $CLUSTER_HOST, or else this machine)",
         &login},
        {"--ssh-config", "FILE", "Use this SSH configuration file to reach the login node",
         &settings.ssh_config},
        {"--muster", "PROGRAM",
         "The muster program on the login node (default: this one, or 'muster' over SSH)", &settings.program},
        {"--config", "FILE", "The cluster file, on the login node", &settings.cluster_file},
        {"--file-root", "DIR",
         "Allow the files under this folder to be read. May be repeated (default: ~ and /var/log)",
         &settings.file_roots},
        {"--allow-load", "",
         "Add the tools that stress GPUs and the fabric, or start jobs and pods to check nodes", &load},
        {"--allow-changes", "", "Add draining, sbatch, scancel, and all verbs of scontrol and systemctl",
         &changes},
        {"--allow-commands", "", "Add run_command, which runs anything in the login node's shell", &commands},
        {"--timeout", "TIME", "How long a command other than muster's own may take (default: 60s)",
         duration_in(settings.timeout, 1s, 24h)},
        {"--max-output", "BYTES", "Cut a tool's result at this size (default: 65536)",
         size_in(settings.result_bytes, 4096, 16 << 20)},
        {"--mode", "MODE", "stdio (the default) or http", one_of_two(http, "stdio", "http")},
        {"--host", "ADDRESS", "With --mode http: listen on this loopback address (default: 127.0.0.1)",
         &host},
        {"--port", "PORT", "With --mode http: listen on this port (default: 8080)",
         whole_number_in(port, 0, 65535)},
        {"--token-file", "FILE",
         "With --mode http: read the token from this file, which is created if it is missing. Or set "
         "MUSTER_MCP_TOKEN",
         &token_file}};
  }

  int run() {
    if (!http && (port || !(host + token_file).empty()))
      throw InputError("--host, --port and --token-file go with --mode http");
    if (!login.empty()) settings.login = parse_host_address(login);
    for (const auto& [given, kind] :
         {std::pair{load, "load"}, {changes, "changes"}, {commands, "commands"}}) {
      if (given) settings.allowed.emplace_back(kind);
    }

    mcp::complete(settings);
    ListenAddress address;
    if (!host.empty()) address.host = host;
    address.port = port.value_or(8080);
    if (http) settings.token = mcp::obtain_token(token_file);

    mcp::Server server(settings);
    if (http) {
      mcp::serve_http(server, address);
    } else {
      mcp::serve_stdio(server);
    }
    return 0;
  }
};

}  // namespace

Command mcp_command() {
  return make_command<McpArguments>(
      "mcp",
      "Serve the cluster to an assistant over the Model Context Protocol; read-only unless told otherwise",
      {"muster mcp", "muster mcp --login ada@login1 --file-root /shared/logs",
       "muster mcp --mode http --token-file ~/.muster-token"});
}

}  // namespace muster::cli
