#include "workflows/data/hub/hub.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "util/clock.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "util/json.hpp"
#include "util/retry.hpp"
#include "workflows/data/files.hpp"
#include "workflows/data/input/inputs.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

constexpr std::string_view expired_token =
    "the token from `hf auth login` has expired; log in again, or set HF_TOKEN to a token that does not "
    "expire";

std::string first_set(std::initializer_list<std::string> values) {
  const auto* const found =
      std::ranges::find_if(values, [](const std::string& value) { return !value.empty(); });
  return found == values.end() ? "" : *found;
}

bool is_checksum(std::string_view text, size_t length) {
  return text.size() == length && std::ranges::all_of(text, is_hex);
}

bool stays_inside(std::string_view path) {
  const auto harmful = [](std::string_view step) {
    return step.empty() || step == "." || step == ".." || step == fetch_folder_name;
  };
  return std::ranges::none_of(split(path, '/'), harmful) &&
         std::ranges::none_of(path, [](unsigned char c) { return c < ' ' || c == '\\'; });
}

RemoteFile file_of(const Json& entry) {
  const Json& large = member(entry, "lfs");
  const Json& described = large.is_object() ? large : entry;
  const Json& path = member(entry, "path");
  if (!path.is_string() || !stays_inside(path.get_ref<const std::string&>()))
    throw std::runtime_error(
        fmt("the listed name '{}' could lead outside the folder; nothing was fetched", text_of(path)));
  const std::string checksum = lower(text_in(described, "oid"));
  // A gated repository lists its files, but with stars for checksums.
  if (checksum.starts_with('*'))
    throw NotOnTheHub("the repository is gated: accept its terms and set HF_TOKEN");
  if (!is_checksum(checksum, large.is_object() ? 64 : 40) || !member(described, "size").is_number_unsigned())
    throw std::runtime_error(fmt("the list gives no size or checksum for {}", text_of(path)));
  return {path, described["size"], checksum};
}

/// From `<URL>; rel="next"`, perhaps among other links.
std::string next_page(std::string_view links) {
  for (std::string_view rest = after(links, "<"); !rest.empty(); rest = after(rest, "<")) {
    const std::string parameters = lower(before(after(rest, ">"), "<"));
    if (contains(parameters, "rel=\"next\"") || contains(parameters, "rel=next"))
      return std::string(before(rest, ">"));
  }
  return "";
}

void pause_for(Seconds duration) {
  if (!sleep_unless_interrupted(duration))
    throw std::runtime_error("interrupted; run the same command again to resume");
}

}  // namespace

bool Repository::is_id(std::string_view text) {
  const auto is_name = [](std::string_view name) {
    return !name.empty() && name.front() != '.' && is_made_of(name, "-_.");
  };
  const auto names = split(text, '/');
  return !names.empty() && names.size() <= 2 && std::ranges::all_of(names, is_name);
}

HubClient::HubClient(int retries) : token_(HubToken::find()), retries_(retries) {
  const std::string endpoint = first_set({environment("HF_ENDPOINT"), "https://huggingface.co"});
  if (!lower(endpoint).starts_with("http://") && !lower(endpoint).starts_with("https://"))
    throw InputError("HF_ENDPOINT must start with https:// or http://");
  if (is_hub_switch_on("HF_HUB_OFFLINE")) throw InputError("this needs the Hub, and HF_HUB_OFFLINE is set");
  endpoint_ = Url::resolve("", endpoint);
  while (endpoint_.text.ends_with('/')) endpoint_.text.pop_back();
  if (token_.has_expired()) notice(fmt("going on without a token, since {}", expired_token));
}

std::string HubClient::api(const Repository& repository, std::string_view call) const {
  return fmt("{}/api/{}/{}/{}/{}", endpoint_.text, repository.dataset ? "datasets" : "models", repository.id,
             call, url_encode(repository.revision, false));
}

std::string HubClient::address_of(const Repository& repository, const RemoteFile& file) const {
  return fmt("{}/{}{}/resolve/{}/{}", endpoint_.text, repository.dataset ? "datasets/" : "", repository.id,
             repository.revision, url_encode(file.path, true));
}

Repository HubClient::pin(Repository repository) {
  HttpClient http;
  HttpResponse response;
  const std::string text = get_text(http, api(repository, "revision") + "?expand=sha", repository, response);
  repository.revision = text_of(member(parse_json_or_null(text), "sha"));
  if (!is_checksum(repository.revision, 40))
    throw std::runtime_error(fmt("{} does not answer as the Hub does: it names no commit", endpoint_.origin));
  return repository;
}

std::vector<RemoteFile> HubClient::list(const Repository& repository, const std::string& folder,
                                        bool recursive) {
  HttpClient http;
  std::vector<RemoteFile> files;
  std::set<std::string> seen;
  std::string url = fmt("{}{}?recursive={}&expand=false", api(repository, "tree"),
                        folder.empty() ? "" : "/" + url_encode(folder, false), recursive);
  while (!url.empty()) {
    if (!seen.insert(url).second)
      throw std::runtime_error("the Hub's list of files links back to one of its earlier pages");
    HttpResponse response;
    const Json page = parse_json_or_null(get_text(http, url, repository, response));
    if (!page.is_array())
      throw std::runtime_error(
          fmt("{} does not answer as the Hub does: it lists no files", endpoint_.origin));
    for (const Json& entry : page) {
      if (member(entry, "type") == "file") files.push_back(file_of(entry));
    }
    const std::string next = next_page(response.header("link"));
    url = next.empty() ? "" : Url::resolve(url, next).text;
  }
  std::ranges::sort(files, {}, &RemoteFile::path);
  files.erase(std::ranges::unique(files, {}, &RemoteFile::path).begin(), files.end());
  return files;
}

std::string HubClient::get_text(HttpClient& http, const std::string& url, const Repository& repository,
                                HttpResponse& response) {
  std::string text;
  const auto from_start = [&] {
    text.clear();
    return 0;
  };
  response =
      get(http, url, repository.id, from_start, [&](const HttpResponse& /*head*/, std::string_view bytes) {
        if (text.size() > size_t{256} << 20) throw std::runtime_error("the Hub's answer is too long");
        text += bytes;
        return true;
      });
  return text;
}

HttpResponse HubClient::follow(HttpClient& http, Url& url, uint64_t offset,
                               const HttpCall::BodySink& body) const {
  constexpr int most_redirects = 10;
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    Strings headers{"Accept-Encoding: identity"};
    if (offset > 0) headers.push_back(fmt("Range: bytes={}-", offset));
    if (token_.is_usable() && url.origin == endpoint_.origin)
      headers.push_back("Authorization: Bearer " + token_.text);
    HttpResponse response = http.send({.url = url.text,
                                       .headers = headers,
                                       .may_use_proxy = true,
                                       .connect_timeout = 30s,
                                       .timeout = 0s,
                                       .stream = body});
    if (response.status / 100 != 3 || response.header("location").empty()) return response;
    const Url next = Url::resolve(url.text, response.header("location"));
    if (url.origin.starts_with("https") && !next.origin.starts_with("https"))
      return {.error = "it redirects from HTTPS to plain HTTP", .permanent = true};
    url = next;
  }
  return {.error = "it redirects too many times", .permanent = true};
}

HttpResponse HubClient::get(HttpClient& http, const std::string& url, std::string_view subject,
                            const std::function<uint64_t()>& offset, const HttpCall::BodySink& body) {
  constexpr int most_pauses = 20;
  const Backoff first_backoff(250ms, 1min);
  Backoff backoff = first_backoff;
  int failures = 0;
  int pauses = 0;
  uint64_t furthest = 0;
  while (true) {
    pause_for(paused_until_.load() - steady_now());
    Url reached = Url::resolve("", url);
    HttpResponse response = follow(http, reached, offset(), body);
    if (response.ok()) return response;
    const bool told_to_wait = response.status / 100 == 5 && !response.header("retry-after").empty();
    if ((response.status == 429 || told_to_wait) && ++pauses <= most_pauses) {
      pause_all(response);
      continue;
    }
    if (offset() > furthest) {
      failures = 0;
      backoff = first_backoff;
    }
    furthest = std::max(furthest, offset());
    // A signed address expires, and asking the Hub again gives a new one.
    const bool expired = reached.origin != endpoint_.origin && response.status == 403;
    const bool transient = response.status / 100 != 4 || response.status == 408 || expired;
    pause_for(0s);
    if (!transient || response.permanent || failures == retries_) give_up(response, reached, subject);
    ++failures;
    pause_for(backoff.next());
  }
}

void HubClient::pause_all(const HttpResponse& limited) {
  // As `RateLimit: "resolvers";r=0;t=55`.
  std::string limit = limited.header("ratelimit");
  std::erase(limit, ' ');
  const auto stated = contains(limit, ";r=0;t=") ? leading_number(after(limit, ";r=0;t="))
                                                 : parse_number(limited.header("retry-after"));
  const Seconds seconds(std::clamp(stated.value_or(30), 0.0, 3600.0) + 0.5);
  const Instant now = steady_now();
  if (paused_until_.exchange(now + seconds) > now) return;
  notice(fmt("the Hub's rate limit is reached; waiting {}{}", duration_text(seconds),
             token_.is_usable() ? "" : " (HF_TOKEN raises the limit)"));
}

void HubClient::give_up(const HttpResponse& response, const Url& url, std::string_view subject) const {
  std::string reason = response.error.empty() ? fmt("HTTP {}", response.status) : response.error;
  std::string said = first_set({response.header("x-error-message"), response.header("x-error-code")});
  if (!token_.text.empty() && contains(said, token_.text)) said.clear();
  if (!said.empty()) reason += fmt(" ({})", printable(said, 300));
  const std::string message = fmt("cannot fetch {} from {}: {}", printable(subject), url.origin, reason);
  const bool denied = response.status == 401 || response.status == 403;
  if (url.origin != endpoint_.origin || (!denied && response.status != 404 && response.status != 410))
    throw std::runtime_error(message);
  // The Hub tells a stranger the same of a private repository as of one that does not exist.
  if (!denied) throw NotOnTheHub(message);
  if (token_.has_expired())
    throw NotOnTheHub(fmt("{}. If it is private or gated: {}", message, expired_token));
  throw NotOnTheHub(message + (token_.text.empty() ? ". If it is private or gated, set HF_TOKEN"
                                                   : ". If it exists, your token has no access to it"));
}

}  // namespace muster::data
