// The Hugging Face Hub, or the mirror that HF_ENDPOINT names.
#pragma once

#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "util/http/client.hpp"
#include "util/http/url.hpp"
#include "workflows/data/hub/token.hpp"

namespace muster::data {

struct Repository {
  /// Whether it has the form "name" or "owner/name".
  static bool is_id(std::string_view text);

  bool dataset = true;
  std::string id;
  /// A branch, tag or commit.
  std::string revision = "main";
};

struct RemoteFile {
  /// Checked to stay inside the folder that it is joined to.
  std::string path;
  uint64_t size = 0;
  /// In hexadecimal: the content's SHA-256, or the shorter SHA-1 that Git gives it.
  std::string checksum;
};

/// The repository, revision or folder does not exist, or this user may not see it.
class NotOnTheHub : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Threads may share it, each with an HttpClient of its own.
class HubClient {
 public:
  /// Takes the endpoint and the token from where the official client does.
  explicit HubClient(int retries);

  /// The same repository at the commit that its revision now stands for.
  Repository pin(Repository repository);
  /// Sorted by path.
  std::vector<RemoteFile> list(const Repository& repository, const std::string& folder, bool recursive);
  std::string address_of(const Repository& repository, const RemoteFile& file) const;

  /// Follows redirects, waits out rate limits and tries again after failures, each time asking for the
  /// content from `offset()` on. Throws Unavailable or std::runtime_error, which name `subject`.
  HttpResponse get(HttpClient& http, const std::string& url, std::string_view subject,
                   const std::function<uint64_t()>& offset, const HttpCall::BodySink& body);

 private:
  /// Leaves `url` as the address that answered.
  HttpResponse follow(HttpClient& http, Url& url, uint64_t offset, const HttpCall::BodySink& body) const;
  void pause_all(const HttpResponse& limited);
  [[noreturn]] void give_up(const HttpResponse& response, const Url& url, std::string_view subject) const;
  std::string api(const Repository& repository, std::string_view call) const;
  std::string get_text(HttpClient& http, const std::string& url, const Repository& repository,
                       HttpResponse& response);

  Url endpoint_;
  HubToken token_;
  int retries_;
  std::atomic<Instant> paused_until_{};
};

}  // namespace muster::data
