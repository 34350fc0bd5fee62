#include "workflows/provision/sources.hpp"

#include <nlohmann/json.hpp>

#include "util/console.hpp"
#include "util/format.hpp"
#include "util/http/client.hpp"
#include "util/http/url.hpp"
#include "util/json.hpp"

namespace muster::provision {
namespace {

constexpr const char* manifest_types =
    "Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

HttpCall get_call(const std::string& url) {
  return {.url = url, .follow_redirects = true, .may_use_proxy = true, .timeout = 30s};
}

/// Most registries want a token even for a public image, and say where anyone can get one.
HttpResponse ask_registry(HttpClient& client, const std::string& image) {
  HttpCall call = get_call(manifest_url(image));
  call.headers = {manifest_types};
  HttpResponse first = client.send(call);
  const std::string challenge = first.header("www-authenticate");
  const auto field = [&](const char* name) { return before(after(challenge, fmt("{}=\"", name)), "\""); };
  if (first.status != 401 || !is_url(field("realm"))) return first;
  const HttpResponse granted =
      client.send(get_call(fmt("{}?service={}&scope={}", field("realm"), url_encode(field("service"), false),
                               url_encode(field("scope"), false))));
  const Json answer = parse_json_or_null(granted.body);
  call.api_key = string_in(answer, answer.contains("token") ? "token" : "access_token");
  return call.api_key.empty() ? first : client.send(call);
}

HttpResponse ask_about(const Source& source) try {
  HttpClient client;
  return is_url(source.address) ? client.send(get_call(source.address))
                                : ask_registry(client, source.address);
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

Strings unpublished(const std::vector<Source>& sources) {
  Strings gone;
  for (const Source& source : sources) {
    const HttpResponse answer = ask_about(source);
    const std::string address =
        printable(is_url(source.address) ? url_without_secrets(source.address) : source.address);
    if (answer.status == 404 || answer.status == 410) {
      gone.push_back(fmt("{}: there is no {}", source.pin, address));
    } else if (!answer.ok()) {
      tell(fmt("    {} was not checked: {}\n", address,
               answer.error.empty() ? fmt("HTTP {}", answer.status) : answer.error));
    } else if (!contains(answer.body, source.listing)) {
      gone.push_back(fmt("{}: {} does not list that version", source.pin, address));
    }
  }
  return gone;
}

}  // namespace

std::string manifest_url(std::string_view image) {
  std::string host(before(image, "/"));
  std::string path(after(image, "/"));
  if (path.empty() || (host.find_first_of(".:") == std::string::npos && host != "localhost")) {
    host = "docker.io";
    path = image;
  }
  if (host == "docker.io") {
    host = "registry-1.docker.io";
    if (!contains(path, "/")) path = "library/" + path;
  }
  std::string_view version = after(path, contains(path, "@") ? "@" : ":");
  if (version.empty()) version = "latest";
  const bool is_local = before(host, ":") == "localhost" || before(host, ":") == "127.0.0.1";
  return fmt("{}://{}/v2/{}/manifests/{}", is_local ? "http" : "https", host, before(before(path, "@"), ":"),
             version);
}

bool is_image_gone(const std::string& image) { return !unpublished({{"image", image}}).empty(); }

void require_published(const std::vector<Source>& sources) {
  const Strings gone = unpublished(sources);
  if (!gone.empty())
    throw std::runtime_error(join(gone, "\n") + "\nName another version, or a mirror, under 'versions'.");
}

}  // namespace muster::provision
