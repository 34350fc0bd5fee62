// muster image stage

#include "cli/options/output.hpp"
#include "util/console.hpp"
#include "util/interrupt.hpp"
#include "workflows/image/stage.hpp"

namespace muster::cli {
namespace {

struct StageArguments : image::StageOptions {
  bool no_measure = false;
  OutputArguments output;

  Options options() {
    return Options{{"IMAGE", "", "A SquashFS or SIF file, or an image for enroot to import", &image, true},
                   {"--to", "DIR", "A shared folder; or, within a Slurm job, one on each node's own disk",
                    &folder, true},
                   {"--name", "FILE", "The name of the staged file (default: taken from the image)", &name},
                   {"--broadcast", "", "Send the image to each node, even if DIR is not known to be local",
                    &broadcast},
                   {"--refresh", "",
                    "Import and copy the image even if it is staged already, such as when a tag has moved",
                    &refresh},
                   {"--verify", "", "Check the staged file's checksum, instead of trusting its size and time",
                    &verify},
                   {"--no-measure", "", "Do not time a read before and after", &no_measure},
                   {"--deadline", "TIME", "How long each import, copy or checksum may take (default: 2h)",
                    duration_in(limit, 1s, 24h)},
                   {"--yes", "", "Carry out the plan; without it, the plan is only shown", &yes}} +
           output.options();
  }

  int run() {
    measure = !no_measure;
    say = tell;
    write_to(output.path, [&](Output& out) {
      catch_interrupts();
      const image::StagingResult result = image::stage(*this);
      tell(image::summary(result));
      if (output.json) {
        image::write_json(result, out);
      } else if (result.state != image::StagingResult::State::planned) {
        out << result.path << "\n";
      }
    });
    return 0;
  }
};

}  // namespace

Command image_command() {
  const Strings examples{
      "muster image stage pytorch.sqsh --to /lustre/images --yes",
      "image=$(muster image stage 'nvcr.io#nvidia/pytorch:25.01-py3' --to /mnt/nvme --yes)"};
  return {.name = "image",
          .summary = "Make container images start fast on Slurm",
          .examples = examples,
          .commands = {make_command<StageArguments>(
              "stage", "Stripe an image on Lustre or copy it to each node's disk, and print its path",
              examples)}};
}

}  // namespace muster::cli
