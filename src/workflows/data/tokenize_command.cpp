#include "workflows/data/tokenize_command.hpp"

#include <unistd.h>

#include "util/destination.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "workflows/data/progress_bar.hpp"
#include "workflows/data/reports.hpp"
#include "workflows/data/stale_parts.hpp"

namespace muster::data {

void run_tokenize(const TokenizeCommand& command) {
  const Instant started = steady_now();
  const FoundInputs found = find_inputs(command.tokenize.inputs, command.tokenize.output.path);
  const Inputs& inputs = found.inputs;
  if (!found.passed_over.empty()) {
    notice(fmt("skipped these files, which are hidden or are not named like JSON Lines or Parquet: {}",
               printable(join_some(found.passed_over, 10))));
  }
  const TokenizeJob job(command.tokenize);
  catch_interrupts();

  std::vector<TokenizedPart> made;
  std::string summary;
  if (is_scheduler(command.scale.target.via)) {
    const Parts parts(job, inputs, command.parts);
    const auto say = [&](std::string_view text) {
      write_all(command.json ? STDERR_FILENO : STDOUT_FILENO, text);
    };
    made = scale_out(parts, command.scale, say).value_or(made);
    summary = parts.summary().str();
  } else if (command.only_part) {
    made = Parts(job, inputs, command.parts).run_one(*command.only_part);
  } else if (command.parts > 0) {
    const Parts parts(job, inputs, command.parts);
    made = parts.run_all();
    summary = parts.summary().str();
  } else {
    job.refuse_empty_result({inputs});
    made = {job.run(inputs, command.tokenize.output)};
    clear_stale_parts(command.tokenize.output, 0, command.tokenize.overwrite);
  }
  if (!command.json && made.empty()) return;
  print_result([&](Output& out) {
    write_made({made, summary, found.passed_over, time_since(started).count()}, command.json, out);
  });
}

}  // namespace muster::data
