#include "cli/options/targets.hpp"

namespace muster::cli {

Option config_option(std::string& path) {
  return {"--config", "FILE",
          "Read this cluster file (default: /etc/muster/muster.yaml, overridden by ./muster.yaml)", &path};
}

Options slurm_access_options(SlurmAccess& access) {
  return {{"--account", "NAME", "With --slurm: charge this account", &access.account},
          {"--qos", "NAME", "With --slurm: use this quality of service", &access.qos},
          {"--reservation", "NAME", "With --slurm: run within this reservation", &access.reservation}};
}

Options target_options(cluster::TargetArguments& arguments, std::string_view image) {
  TargetSpec& given = arguments.given;
  return Options{{"--hosts", "LIST",
                  "Use these nodes, such as 'gpu[01-64]'. They are reached over SSH, unless you add --slurm "
                  "or --kube",
                  &given.hosts},
                 {"--hostfile", "FILE", "Use the nodes in an MPI, pdsh or Ansible (INI) host file",
                  &given.host_file},
                 {"--all", "", "Use the nodes that muster.yaml names", &arguments.all},
                 {"--slurm", "", "Use Slurm's nodes", &arguments.slurm},
                 {"--partition", "NAME", "With --slurm: use this partition", &given.partition}} +
         slurm_access_options(given.slurm) +
         Options{
             {"--kube", "", "Use the nodes of kubectl's current context", &arguments.kube},
             {"--selector", "LABELS", "With --kube: use only the nodes with these labels", &given.selector},
             {"--namespace", "NAME", "With --kube: run the pods in this namespace", &given.name_space},
             {"--image", "IMAGE", fmt("With --kube: {}", image), &given.image},
             {"--queue", "NAME", "With --kube: submit through this Kueue queue", &given.queue},
             {"--jump", "HOST", "Log in through this SSH jump host", &given.jump},
             {"--ssh-config", "FILE", "Use this SSH configuration file", &given.ssh_config},
             {"--fanout", "N", "Start at most this many SSH logins at once (default: 64)",
              whole_number_in(given.fanout, 1, 10000)},
             config_option(arguments.config)};
}

Options job_target_options(cluster::TargetArguments& arguments) {
  Options options = target_options(arguments);
  std::erase_if(options, [](const Option& option) {
    return contains(Strings{"--partition", "--selector", "--image", "--queue"}, option.names);
  });
  std::ranges::find(options, "--hosts", &Option::names)->help =
      "Look at the training processes on these machines, such as 'gpu[01-64]', over SSH";
  return options;
}

}  // namespace muster::cli
