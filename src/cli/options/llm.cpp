#include "cli/options/llm.hpp"

#include <algorithm>

namespace muster::cli {
namespace {

TypedValue gpu_list(std::optional<std::vector<llm::Gpu>>& gpus) {
  return {[&gpus](std::string_view /*option*/, const std::string& text) { gpus = llm::parse_gpus(text); }};
}

TypedValue cache_type(std::string& type) {
  return {[&type](std::string_view option, const std::string& text) {
    // The other types have no flash attention kernel in a default build.
    const Strings types{"f16", "bf16", "q8_0", "q4_0"};
    type = lower(text);
    if (!contains(types, type))
      throw InputError(fmt("{} cannot be '{}'; choose from {}", option, printable(text), join(types, ", ")));
  }};
}

TypedValue gpu_memory(double& bytes) {
  return {[&bytes](std::string_view option, const std::string& text) {
    const auto parsed = llm::parse_memory(text);
    if (!parsed)
      throw InputError(fmt("{} takes a size such as 512MiB or 2GiB; not '{}'", option, printable(text)));
    bytes = *parsed;
  }};
}

TypedValue service_name(std::string& name) {
  return {[&name](std::string_view option, const std::string& text) {
    if (text.size() > 40 || !is_letter(text[0]) || !is_made_of(text, "-") || text != lower(text))
      throw InputError(
          fmt("{} takes up to 40 lower-case letters, digits and dashes, starting with a letter; not '{}'",
              option, printable(text)));
    name = text;
  }};
}

}  // namespace

Options model_fit_options(std::optional<std::vector<llm::Gpu>>& gpus, llm::FitOptions& fit,
                          std::string& program) {
  return {
      {"--gpus", "LIST",
       "Plan for these GPUs, such as 5x24GiB or 24GiB,16GiB, or none for the CPU (default: those present)",
       gpu_list(gpus)},
      {"--ctx", "TOKENS", "The context length, such as 131072 or 128k (default: the model's, or what fits)",
       whole_number_in(fit.context, 16, 1 << 24)},
      {"--parallel", "N", "How many requests are served at once. They share the context (default: 4)",
       whole_number_in(fit.slots, 1, 256)},
      {"--cache-type", "TYPE",
       "The KV cache's type: f16, bf16, q8_0 or q4_0 (default: f16, or q8_0 if needed)",
       cache_type(fit.cache_type)},
      {"--no-flash-attn", "", "Turn flash attention off", &fit.no_flash_attention},
      {"--reserve", "SIZE", "Leave this much memory free on each GPU (default: 1GiB)",
       gpu_memory(fit.reserve)},
      {"--spill", "", "Keep what does not fit in host memory, which is slow", &fit.spill},
      {"--server", "PROGRAM", "The llama-server to use (default: the one on the PATH)", &program}};
}

Options server_options(llm::Service& service, cluster::TargetArguments& targets) {
  return Options{{"--port", "PORT", "The port of each node's server (default: 8080)",
                  whole_number_in(service.port, 1, 65535)},
                 {"--name", "NAME",
                  "The name of the units, jobs or Deployments, and of nginx's upstream (default: muster-llm)",
                  service_name(service.name)}} +
         target_options(targets, "llama.cpp's image");
}

}  // namespace muster::cli
