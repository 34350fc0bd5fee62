#include "cli/options/history.hpp"

namespace muster::cli {
namespace {

double parse_since(std::string_view option, const std::string& text) {
  const double now = wall_seconds();
  if (const auto time = parse_iso_time(text)) {
    if (*time > now)
      throw InputError(fmt("{} {} is in the future; dates are in UTC", option, printable(text)));
    return *time;
  }
  if (parse_number(text)) throw InputError(fmt("{} needs a unit: write {}d for days", option, text));
  if (const auto duration = parse_duration(text)) return std::max(0.0, now - duration->count());
  throw InputError(fmt("{} takes a duration such as 12h or 7d, or a date such as 2026-03-01; not '{}'",
                       option, printable(text, 80)));
}

}  // namespace

Option since_option(double& since, std::string_view usual) {
  return {"--since", "TIME|DATE",
          fmt("Start this long ago, such as 7d, or at this date in UTC{}",
              usual.empty() ? "" : fmt(" (default: {})", usual)),
          TypedValue{[&since](std::string_view option, const std::string& text) {
            since = parse_since(option, text);
          }}};
}

Options history_target_options(cluster::TargetArguments& arguments) {
  return {{"--hosts", "LIST", "Show only these nodes, such as 'gpu[01-64]'", &arguments.given.hosts},
          {"--slurm", "", "Use the history that is shared through Slurm (the default where Slurm is set up)",
           &arguments.slurm},
          {"--kube", "", "Use the history that is shared through Kubernetes", &arguments.kube},
          config_option(arguments.config)};
}

}  // namespace muster::cli
