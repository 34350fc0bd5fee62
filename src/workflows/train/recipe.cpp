#include "workflows/train/recipe.hpp"

#include <algorithm>

#include "util/files.hpp"
#include "util/input/yaml.hpp"
#include "workflows/train/embedded.hpp"

namespace muster::train {
namespace {

/// Sections whose keys are the user's to choose.
bool is_open(const std::string& key) {
  return contains(key, ".") && contains(Strings{"env", "nccl", "megatron", "foundry"}, before(key, "."));
}

Settings builtin(const std::string& name) {
  return Settings::parse("recipe " + name, std::string(recipe_text(name)));
}

const Settings& defaults() {
  static const Settings parsed = builtin("defaults");
  return parsed;
}

/// Sets one key, or says why there is none.
void overlay(Settings& settings, const std::string& key, const Setting& setting, Strings& mistakes) {
  const bool well_formed = !key.starts_with('.') && !key.ends_with('.') && !contains(key, "..");
  const bool is_section = !defaults().under(key).all().empty() || is_open(key + ".");
  if (well_formed && is_open(key) && !setting.is_list && setting.values == Strings{""} &&
      setting.origin == "--set" && !key.starts_with("nccl.")) {
    settings.erase(key);
  } else if (well_formed && (defaults().has(key) || is_open(key))) {
    settings.put(key, setting);
  } else if (!is_section || !setting.values.empty()) {
    Strings known;
    for (const auto& [name, value] : defaults().all()) known.push_back(name);
    const std::string hint =
        closest_choice(key, known) ? suggestion(key, known) : "; `muster train recipes defaults` lists them";
    mistakes.push_back(fmt("{}: unknown key '{}'{}", setting.origin, printable(key, 100), hint));
  }
}

void extend(Settings& settings, const std::string& name, const Path& folder, int depth, Strings& mistakes) {
  const bool is_builtin = !embedded_content(recipe_files(), lower(name) + ".yaml").empty();
  const Path file = name.starts_with('/') || depth == 0 ? Path(name) : folder / name;
  if (!is_builtin && !file.exists() && !contains(name, "/") && !contains(name, ".y"))
    throw InputError(
        fmt("there is no recipe or file '{}'{}", printable(name), suggestion(name, recipe_names())));
  Settings own = is_builtin ? builtin(lower(name)) : Settings::parse(file.str(), read_yaml_file(file.str()));
  if (const std::string base = own.text("extends"); !base.empty()) {
    if (depth > 8) throw own.mistake("extends", "forms a loop, or a chain of more than 8 recipes");
    extend(settings, base, file.parent(), depth + 1, mistakes);
  }
  own.erase("extends");
  for (const auto& [key, setting] : own.all()) overlay(settings, key, setting, mistakes);
  if (!own.has("name")) settings.set("name", is_builtin ? lower(name) : before(file.name(), ".y"));
}

/// A value stays the text that it is, except where the key can take a list.
Setting parse_override(const std::string& key, const std::string& value) {
  const bool for_framework = key.starts_with("megatron.") || key.starts_with("foundry.");
  const bool takes_list = for_framework || (defaults().has(key) && defaults().all().at(key).is_list);
  const bool is_list = takes_list && value.starts_with('[') && value.ends_with(']');
  Setting setting = for_framework || value != "null" ? Setting::of_word(value) : Setting::of_text(value);
  if (is_list || (for_framework && value == "{}")) setting = Setting::of_flow(value);
  setting.origin = "--set";
  return setting;
}

}  // namespace

Strings recipe_names() {
  Strings names;
  for (const EmbeddedFile& file : recipe_files()) {
    if (contains(file.content, "\ndescription: ") || file.content.starts_with("description: "))
      names.emplace_back(before(file.name, ".yaml"));
  }
  std::erase(names, "defaults");
  std::ranges::sort(names, natural_less);
  return names;
}

std::string_view recipe_text(const std::string& name) {
  const std::string_view text = embedded_content(recipe_files(), lower(name) + ".yaml");
  if (text.empty())
    throw InputError(fmt("there is no recipe '{}'{}", printable(name), suggestion(name, recipe_names())));
  return text;
}

Listing list_recipes() {
  Listing listing{"recipes", {"name", "description"}, {}};
  for (const std::string& name : recipe_names())
    listing.rows.push_back({name, load_recipe(name, {}).text("description")});
  return listing;
}

Settings load_recipe(const std::string& name_or_path, const Strings& overrides) {
  Settings settings = defaults();
  Strings mistakes;
  extend(settings, name_or_path, Path("."), 0, mistakes);
  for (const std::string& override : overrides) {
    const std::string key(before(override, "="));
    if (key.empty() || key == override) {
      mistakes.push_back(
          fmt("--set takes KEY=VALUE, such as batch.global=512; not '{}'", printable(override, 80)));
    } else {
      overlay(settings, key, parse_override(key, override.substr(key.size() + 1)), mistakes);
    }
  }
  mistakes.resize(std::min<size_t>(mistakes.size(), 50));
  if (!mistakes.empty()) throw InputError(join(mistakes, "\n"));
  return settings;
}

}  // namespace muster::train
