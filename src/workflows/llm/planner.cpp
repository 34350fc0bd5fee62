#include "workflows/llm/planner.hpp"

#include <cmath>

#include "util/byte_size.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/http/url.hpp"
#include "workflows/llm/known_models.hpp"
#include "workflows/llm/quant.hpp"
#include "workflows/llm/requests.hpp"

namespace muster::llm {
namespace {

/// The cache grows in steps of this many tokens.
constexpr double context_step = 256;
/// A context that nobody asked for is not cut below this.
constexpr double least_useful_context = 4096;

/// The least number from `low` to `high` for which `works` holds, given that it holds for all above that one.
std::optional<size_t> least_that(size_t low, size_t high, const std::function<bool(size_t)>& works) {
  if (low > high || !works(high)) return std::nullopt;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (works(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

class FitPlanner {
 public:
  FitPlanner(const ModelDescription& model, const std::vector<Gpu>& gpus, const FitOptions& fit,
             const LlamaServer& server)
      : model_(model), gpus_(gpus), options_(fit), server_(server) {
    wanted_.context = fit.context.value_or(model.context);
    wanted_.unified = server.has("--kv-unified");
    wanted_.slots = fit.slots.value_or(wanted_.unified ? 4 : 1);
    if (fit.context_is_each && wanted_.unified) wanted_.context *= wanted_.slots;
    wanted_.short_windows = server.has("--swa-full");
    wanted_.flash_attention =
        !fit.no_flash_attention && model.can_use_flash_attention && server.has("--flash-attn");
    wanted_.reserve = fit.reserve;
    if (!fit.cache_type.empty()) wanted_.cache_type = fit.cache_type;
    if (tensor_type(wanted_.cache_type)->block_elements > 1 && !can_quantise()) {
      throw InputError(
          fmt("a {} cache needs flash attention, and heads whose length is a multiple of 32; use f16",
              wanted_.cache_type));
    }
  }

  /// Gives up the cache's precision first, then a context that was not asked for, and speed last.
  ServerTuning choose() const {
    ServerTuning settings = wanted_;
    if (fits(settings)) return settings;
    if (options_.cache_type.empty() && can_quantise()) settings.cache_type = "q8_0";
    if (fits(settings)) return settings;
    if (!options_.context) {
      const double least = std::min(settings.context, least_useful_context);
      settings.context = std::max(least, longest_context(settings));
    }
    return options_.spill && !fits(settings) ? spilled(settings).value_or(settings) : settings;
  }

  bool fits(const ServerTuning& settings) const { return lay_out(model_, gpus_, settings).fits; }
  bool can_quantise() const { return wanted_.flash_attention && model_.can_quantise_cache; }

  /// Zero if none fits.
  double longest_context(ServerTuning settings) const {
    const auto steps = static_cast<size_t>(settings.context / context_step);
    const auto context_less = [&](size_t fewer) { return static_cast<double>(steps - fewer) * context_step; };
    const auto fewer = least_that(0, std::max<size_t>(steps, 1) - 1, [&](size_t count) {
      settings.context = context_less(count);
      return fits(settings);
    });
    return fewer ? context_less(*fewer) : 0;
  }

  /// With as little as possible in host memory. Experts go first: a token uses only a few of them.
  std::optional<ServerTuning> spilled(const ServerTuning& settings) const {
    for (const auto field : {&ServerTuning::host_experts, &ServerTuning::host_layers}) {
      if (field == &ServerTuning::host_experts && !server_.has("--n-cpu-moe")) continue;
      ServerTuning trial = settings;
      const auto count = least_that(1, model_.layers.size(), [&](size_t layers) {
        trial.*field = layers;
        return fits(trial);
      });
      if (!count) continue;
      trial.*field = *count;
      return trial;
    }
    return std::nullopt;
  }

 private:
  const ModelDescription& model_;
  const std::vector<Gpu>& gpus_;
  const FitOptions& options_;
  const LlamaServer& server_;
  ServerTuning wanted_;
};

/// Messages name the file without the user, password and query of its URL.
Gguf read_from_web(const std::string& url) {
  const std::string_view place = before(url, "?");
  const std::string_view folder = place.substr(0, place.rfind('/') + 1);
  return read_gguf(url_without_secrets(url), [&](const std::string& part, uint64_t offset, size_t size) {
    return fetch_from_web(fmt("{}{}{}", folder, base_name(part), url.substr(place.size())), offset, size);
  });
}

std::optional<Alternative> smaller_quant(const ModelSource& source, const ModelPlan& plan) {
  for (const std::string& quant : quant_names()) {
    Gguf header = source.header;
    quantise(header, quant);
    const MemoryLayout layout = lay_out(describe_model(header), plan.gpus, plan.settings);
    if (!layout.fits) continue;
    return Alternative{source.quant.empty() ? "" : "--quant " + quant,
                       fmt("the model at {}, with {} of weights", quant,
                           byte_size_text(layout.sum().weights, ByteUnits::binary))};
  }
  return std::nullopt;
}

std::optional<Alternative> more_gpus(const ModelPlan& plan) {
  const Gpu largest{.memory = std::ranges::max(plan.gpus, {}, &Gpu::memory).memory};
  const auto count = least_that(1, most_gpus, [&](size_t gpus) {
    return lay_out(plan.model, std::vector(gpus, largest), plan.settings).fits;
  });
  if (!count) return std::nullopt;
  return Alternative{
      fmt("--gpus {}x{:g}GiB", *count, std::ceil(largest.memory / gibibyte * 100) / 100),
      fmt("{} with {} free", count_of(*count, "GPU"), byte_size_text(largest.memory, ByteUnits::binary))};
}

std::vector<Alternative> alternatives(const ModelSource& source, const ModelPlan& plan,
                                      const FitPlanner& planner) {
  std::vector<Alternative> found;
  if (const double context = planner.longest_context(plan.settings); context > 0)
    found.push_back({fmt("--ctx {:.0f}", context), "a shorter context"});
  for (const char* type : {"q8_0", "q4_0"}) {
    ServerTuning settings = plan.settings;
    settings.cache_type = type;
    if (!planner.can_quantise() || !planner.fits(settings)) continue;
    found.push_back({fmt("--cache-type {}", type), "a less precise KV cache"});
    break;
  }
  for (const auto& alternative : {smaller_quant(source, plan), more_gpus(plan)}) {
    if (alternative) found.push_back(*alternative);
  }
  if (const auto settings = planner.spilled(plan.settings)) {
    const double on_host = lay_out(plan.model, plan.gpus, *settings).host.total();
    found.push_back({"--spill", fmt("{} in host memory, and several times slower",
                                    byte_size_text(on_host, ByteUnits::binary))});
  }
  return found;
}

Strings notes_on(const ModelSource& source, const ModelPlan& plan, const FitOptions& fit,
                 const LlamaServer& server) {
  const ServerTuning& settings = plan.settings;
  Strings notes = plan.model.notes;
  if (settings.context > plan.model.context) {
    notes.push_back(
        fmt("the model declares {:.0f} tokens; YaRN stretches it, which costs some quality, and much "
            "unless its publisher supports that length",
            plan.model.context));
  }
  const bool spills = settings.host_layers + settings.host_experts > 0;
  if (plan.layout.fits && !fit.context && settings.context < plan.model.context) {
    notes.push_back(
        fmt("the context is cut from the model's {:.0f} tokens {}", plan.model.context,
            spills ? "to keep more of the model on the GPUs; --ctx asks for a longer one" : "to what fits"));
  }
  if (plan.layout.fits && fit.cache_type.empty() && settings.cache_type != "f16")
    notes.emplace_back("the KV cache is q8_0, because f16 does not fit");
  if (spills) {
    notes.push_back(fmt("{}the first {} layers stay in host memory, which is several times slower",
                        settings.host_experts > 0 ? "the experts of " : "",
                        settings.host_layers + settings.host_experts));
  }
  for (const Gpu& gpu : plan.gpus) {
    if (gpu.used > 0)
      notes.push_back(fmt("other programs hold {} of {}", byte_size_text(gpu.used, ByteUnits::binary),
                          gpu.device.empty() ? "a GPU" : gpu.device));
  }
  if (!source.quant.empty())
    notes.emplace_back("sizes come from the model's dimensions; plan again with the file");
  if (!source.header.incomplete.empty())
    notes.push_back(fmt("the weights are not all in {}", printable(join_some(source.header.incomplete, 2))));
  if (!server.installed())
    notes.emplace_back("no llama-server was asked, so the flags are those of current builds");
  return notes;
}

}  // namespace

ModelSource open_model(const std::string& name, const std::string& quant) {
  if (!is_url(name) && !Path(name).exists() && !lower(name).ends_with(".gguf")) {
    const std::string chosen = quant_named(quant.empty() ? "Q4_K_M" : quant);
    if (auto header = known_model(name, chosen)) return {std::move(*header), chosen};
    throw InputError(fmt("'{}' is neither a file nor a known model{}", printable(name),
                         suggestion(name, known_model_names())));
  }
  if (!quant.empty()) throw InputError("--quant goes with a model's name; a file has its own quantisation");
  return {is_url(name) ? read_from_web(name) : read_gguf(name, fetch_from_disk)};
}

ModelPlan plan_model(const ModelSource& source, const std::vector<Gpu>& gpus, const FitOptions& fit,
                     const LlamaServer& server) {
  const std::string& path = source.header.path;
  const std::string file(base_name(path));
  ModelPlan plan{.name = source.quant.empty() ? printable(file) : fmt("{} at {}", path, source.quant),
                 .model = describe_model(source.header),
                 .gpus = gpus};
  // What a driver and a desktop take is what the reserve is for.
  for (Gpu& gpu : plan.gpus) gpu.used = gpu.used > 0.75 * fit.reserve ? gpu.used : 0;
  const FitPlanner planner(plan.model, plan.gpus, fit, server);
  plan.settings = planner.choose();
  plan.layout = lay_out(plan.model, plan.gpus, plan.settings);
  plan.notes = notes_on(source, plan, fit, server);
  if (plan.layout.fits) {
    const std::string local_file = is_url(path) ? file : path;
    const std::string model_path = source.quant.empty() ? local_file : fmt("{}-{}.gguf", path, source.quant);
    plan.command = server_command(server, model_path, plan.model, plan.gpus, plan.settings, plan.layout);
  } else {
    plan.alternatives = alternatives(source, plan, planner);
  }
  return plan;
}

}  // namespace muster::llm
