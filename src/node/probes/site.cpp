// A site's own checks, from muster.yaml.

#include "base/format.hpp"
#include "base/process.hpp"
#include "model/metrics.hpp"
#include "node/probes/probes.hpp"

namespace muster {

Job site_job(const SiteCheck& check) {
  // The job outlasts its command by a moment, in which it ends the command and all that that started.
  return {"the site's check " + check.name, "host.site", check.name, check.timeout + 2,
          [check](Reporter& out) {
            const auto done = run_program({"sh", "-c", check.command}, check.timeout);
            // The shell's codes for a command that it could not find or run say nothing of the node's health.
            if (!done || done->exit_code < 0 || done->exit_code == 126 || done->exit_code == 127) {
              out.seen.add_gap("host.site", done && done->timed_out ? GapReason::timeout : GapReason::failed,
                               failure_of(done), check.name);
              return;
            }
            const char* status = done->ok() ? "pass" : check.only_warns ? "warn" : "fail";
            out.seen.host().add_text(metric::site_result, fmt("{}: {}", status, done->failure()), check.name);
          }};
}

}  // namespace muster
