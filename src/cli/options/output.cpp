#include "cli/options/output.hpp"

#include <unistd.h>

#include "health/repair/service.hpp"

namespace muster::cli {

Option format_option(bool& json) {
  return {"--format", "FORMAT", "text or json (default: text)", one_of_two(json, "text", "json")};
}

Option output_option(std::string& path) {
  return {"-o,--output", "FILE", "Write the result to this file", &path};
}

TextSink OutputArguments::plan_sink() const {
  return [fd = json ? STDERR_FILENO : STDOUT_FILENO](std::string_view text) { write_all(fd, text); };
}

void OutputArguments::deliver(const Listing& listing) const {
  write_to(path, [&](Output& out) { write_listing(listing, json, out); });
}

void OutputArguments::deliver_steps(const cluster::Plan& plan,
                                    const std::vector<cluster::StepResult>& results, bool yes) const {
  if (json || !path.empty()) deliver(cluster::list_steps(plan, results, yes));
}

Options ReportArguments::options() {
  return {{"--format", "FORMAT", join(all_names<health::Format>(), ", ") + " (default: text)",
           choice_of<health::Format>(format)},
          {"-o,--output", "FILE", "Write the report to this file", &path},
          {"-v,--verbose", "", "List every finding, including passes and skips", &verbose}};
}

std::unique_ptr<health::ReportOutput> ReportArguments::open() const {
  return std::make_unique<health::ReportOutput>(path, format, verbose, health::remarks_from_scheduler);
}

}  // namespace muster::cli
