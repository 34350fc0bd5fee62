#include "workflows/llm/completion.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json.hpp"
#include "workflows/llm/requests.hpp"

namespace muster::llm {
namespace {

/// Words that most vocabularies hold as one token each.
constexpr std::string_view vocabulary =
    "time year people way day man thing life child world school state family group country problem hand part "
    "place "
    "case week company system question work night point home water room mother area money story fact month "
    "book eye "
    "job word side kind head house friend hour game line end law car city name team idea body face door "
    "health art "
    "war party road river";

std::string prompt_of(size_t count, uint64_t seed) {
  static const std::vector<std::string_view> choices = words(vocabulary);
  std::mt19937_64 random(seed);
  std::string text;
  for (size_t i = 0; i < count; ++i) text.append(" ").append(choices[random() % choices.size()]);
  return text + ". Write a very long story with all of these words.";
}

/// Null unless it is an object.
Json object_in(std::string_view text) {
  try {
    return parse_json_object(text);
  } catch (const InputError&) {
    return {};
  }
}

std::optional<double> positive(const Json& value) {
  return number_of(value) > 0 ? std::optional(number_of(value)) : std::nullopt;
}

bool carries_token(const Json& choice) {
  const Json& delta = member(choice, "delta");
  const auto has_text = [](const Json& value) {
    return value.is_string() && !value.get_ref<const std::string&>().empty();
  };
  // A special token has no text.
  return has_text(member(choice, "text")) ||
         (member(choice, "text").is_string() && member(choice, "finish_reason").is_null()) ||
         has_text(member(delta, "content")) || has_text(member(delta, "reasoning_content")) ||
         has_text(member(delta, "reasoning"));
}

/// Without its folder, ending, part number, letter case or punctuation.
std::string plain_model_id(std::string_view model) {
  std::string text = lower(base_name(model));
  text = std::string(before(before(text, ".gguf"), "-00001-of-"));
  std::erase_if(text, [](char c) { return !is_letter(c) && !is_digit(c); });
  return text;
}

}  // namespace

bool Completion::streamed() const {
  const double span = last_token - first_token;
  if (server_generation_speed) return span > 0 && span > (tokens - 1) / *server_generation_speed / 3;
  return span > 0.001 && span > last_token / 1000;
}

std::optional<double> Completion::prompt_speed() const {
  return prompt_tokens > 0 && streamed() ? std::optional(prompt_tokens / first_token) : std::nullopt;
}

std::optional<double> Completion::generation_speed() const {
  // The first token comes of the prompt's last pass.
  return tokens > 1 && streamed() ? std::optional((tokens - 1) / (last_token - first_token)) : std::nullopt;
}

bool EventReader::feed(std::string_view bytes, double time) {
  bytes_ += static_cast<double>(bytes.size());
  for (const char c : bytes) {
    if (c != '\n') {
      line_ += c;
      continue;
    }
    if (line_.starts_with("data:")) data_.append(line_, 5);
    // Older builds of llama.cpp name the field instead.
    if (line_.starts_with("error:"))
      result_.problem = "the server failed: " + printable(line_.substr(6), 200);
    if (trim(line_).empty()) take_event(time);
    line_.clear();
  }
  if (line_.size() + data_.size() > size_t{8} << 20 || bytes_ > 1e9)
    result_.problem = "its reply is too long";
  return result_.problem.empty();
}

void EventReader::take_event(double time) {
  const std::string data = std::exchange(data_, "");
  if (trim(data).empty()) return;
  if (trim(data) == "[DONE]") {
    finished_ = true;
    return;
  }
  const Json event = object_in(data);
  if (event.is_null()) result_.problem = "an event of its stream is not JSON";
  if (const Json& error = member(event, "error"); !error.is_null())
    result_.problem = "the server failed: " + printable(text_of(error) + text_in(error, "message"), 200);
  for (const Json& choice : elements(event, "choices")) {
    if (member(choice, "finish_reason").is_string()) finished_ = true;
    if (!carries_token(choice)) continue;
    if (++events_ == 1) result_.first_token = time;
    result_.last_token = time;
  }
  if (const Json& usage = member(event, "usage"); usage.is_object()) {
    result_.tokens = number_in(usage, "completion_tokens");
    result_.prompt_tokens = number_in(usage, "prompt_tokens") -
                            number_of(member(member(usage, "prompt_tokens_details"), "cached_tokens"));
  }
  if (const Json& timings = member(event, "timings"); timings.is_object()) {
    result_.tokens = positive(member(timings, "predicted_n")).value_or(result_.tokens);
    result_.prompt_tokens = positive(member(timings, "prompt_n")).value_or(result_.prompt_tokens);
    result_.server_prompt_speed = positive(member(timings, "prompt_per_second"));
    result_.server_generation_speed = positive(member(timings, "predicted_per_second"));
  }
}

Completion EventReader::finish(double time) {
  feed("\n\n", time);
  result_.latency = time;
  result_.counted_events = result_.tokens <= 0;
  if (result_.counted_events) result_.tokens = events_;
  if (result_.problem.empty() && events_ == 0) result_.problem = "it streamed no token";
  if (result_.problem.empty() && !finished_) result_.problem = "its stream broke off";
  return result_;
}

Client::Client(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  std::string& url = endpoint_.url;
  for (const std::string_view ending : {"/", "/completions", "/chat", "/v1"}) {
    if (url.ends_with(ending)) url.erase(url.rfind(ending));
  }
}

Completion Client::find_model(const std::string& wanted) {
  const HttpResponse reply = send({.url = endpoint_.url + "/v1/models",
                                   .api_key = endpoint_.api_key,
                                   .may_use_proxy = endpoint_.may_use_proxy});
  if (reply.status == 0 || reply.status == 401 || reply.status == 503)
    return {describe_failure(reply), reply.status};
  const Json list = object_in(reply.body);
  Strings served;
  for (const Json& model : elements(list, "data")) {
    served.push_back(text_in(model, "id"));
    // llama.cpp's own clock starts after its chat template, and its chat events leave tokens out.
    if (member(model, "owned_by") == "llamacpp") chat_ = false;
  }
  model_ = wanted;
  if (contains(served, wanted) || served.empty()) return {};
  Strings alike = served;
  std::erase_if(alike,
                [&](const std::string& id) { return !contains(plain_model_id(id), plain_model_id(wanted)); });
  other_model_ = alike.empty() && served.size() == 1;
  if (other_model_) alike = served;
  if (alike.size() != 1) {
    return {
        fmt("it serves {}; {}", join_some(served, 5),
            wanted.empty() ? "choose with --model" : fmt("name one of those, not '{}'", printable(wanted)))};
  }
  model_ = alike[0];
  return {};
}

Completion Client::prepare(const std::string& model, double prompt_tokens) {
  if (Completion found = find_model(model); !found.problem.empty()) return found;
  // Two prompts of different lengths warm it up, and show how many tokens a word and the rest come to.
  constexpr size_t few = 8;
  constexpr size_t more = 40;
  std::random_device random;
  Completion shorter = ask(few, random(), 4);
  const Completion first_try = shorter;
  for (int way = 1; way < 4 && !shorter.problem.empty(); ++way) {
    if (shorter.status != 400 && shorter.status != 404 && shorter.status != 405 && shorter.status != 422)
      break;
    bool& changed = way == 2 ? chat_ : extensions_;
    changed = !changed;
    shorter = ask(few, random(), 4);
  }
  if (!shorter.problem.empty()) return first_try.status == 404 ? shorter : first_try;
  const Completion longer = ask(more, random(), 4);
  const double per_word = (longer.prompt_tokens - shorter.prompt_tokens) / (more - few);
  const double count =
      per_word >= 0.5 ? few + ((prompt_tokens - shorter.prompt_tokens) / per_word) : prompt_tokens;
  prompt_words_ = static_cast<size_t>(std::clamp(std::round(count), 4.0, 2 * prompt_tokens + 4));
  return longer;
}

Completion Client::ask(size_t words, uint64_t seed, double tokens) const {
  Json body{{"model", model_},
            {"max_tokens", std::lround(tokens)},
            {"temperature", 0},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}}};
  const std::string prompt = prompt_of(words, seed);
  if (chat_) {
    body["messages"].push_back({{"role", "user"}, {"content", prompt}});
  } else {
    body["prompt"] = prompt;
  }
  if (extensions_) body.update({{"ignore_eos", true}, {"cache_prompt", false}});
  const bool ascii = *ascii_only_;
  if (ascii) body["grammar"] = "root ::= [ -~\\n]*";

  EventReader reader;
  bool rejected = false;
  HttpCall request{.url = endpoint_.url + (chat_ ? "/v1/chat/completions" : "/v1/completions"),
                   .body = json_text(body),
                   .api_key = endpoint_.api_key,
                   .may_use_proxy = endpoint_.may_use_proxy,
                   .timeout = endpoint_.timeout};
  const Instant start = steady_now();
  request.stream = [&](const HttpResponse& /*head*/, std::string_view bytes) {
    rejected = !reader.feed(bytes, time_since(start).count());
    return !rejected;
  };
  const HttpResponse reply = send(request);
  Completion result = reader.finish(time_since(start).count());
  result.status = reply.status;
  if (!reply.ok() && !rejected) result.problem = describe_failure(reply);
  if (!ascii && contains(result.problem, "Failed to parse input")) {
    *ascii_only_ = true;
    return ask(words, ~seed, tokens);
  }
  return result;
}

bool Client::busy() const {
  const HttpResponse reply = send({.url = endpoint_.url + "/slots",
                                   .api_key = endpoint_.api_key,
                                   .may_use_proxy = endpoint_.may_use_proxy});
  return reply.ok() && contains(reply.body, "\"is_processing\":true");
}

}  // namespace muster::llm
