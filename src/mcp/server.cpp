#include "mcp/server.hpp"

#include <atomic>
#include <mutex>
#include <nlohmann/json.hpp>

#include "mcp/catalog.hpp"
#include "mcp/manual.hpp"
#include "mcp/messages.hpp"
#include "mcp/results.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::mcp {
namespace {

constexpr size_t most_calls = 16;
constexpr size_t largest_batch = 64;

/// The tool calls that are running, by session and request id.
class RunningCall {
 public:
  /// True once the call is cancelled. The call counts as running for as long as this is held.
  using Ticket = std::shared_ptr<std::atomic<bool>>;

  /// Null if too many are running.
  Ticket add(const Peer& peer, const Json& id) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(tickets_, [](const auto& entry) { return entry.second.expired(); });
    if (tickets_.size() >= most_calls) return nullptr;
    auto ticket = std::make_shared<std::atomic<bool>>(false);
    tickets_.emplace_back(key(peer, id), ticket);
    return ticket;
  }

  void cancel(const Peer& peer, const Json& id) {
    const std::scoped_lock lock(mutex_);
    const std::string wanted = key(peer, id);
    for (const auto& [name, held] : tickets_) {
      if (const Ticket ticket = held.lock(); ticket && name == wanted) *ticket = true;
    }
  }

 private:
  static std::string key(const Peer& peer, const Json& id) { return peer.session + "\n" + json_text(id); }

  std::mutex mutex_;
  std::vector<std::pair<std::string, std::weak_ptr<std::atomic<bool>>>> tickets_;
};

Json introduction() { return parse_builtin_json(data_file("introduction.json")); }

/// The tools depend on the flags, which a restart may change.
Json cacheable(Json result) {
  result["ttlMs"] = 60000;
  result["cacheScope"] = "private";
  return result;
}

Json initialize(const Json& params, Peer& peer) {
  const Json& wanted = member(params, "protocolVersion");
  if (!wanted.is_string()) throw ProtocolError{code::invalid_params, "initialize needs a protocolVersion"};
  peer.revision = begins_with_initialize(text_of(wanted)) ? text_of(wanted) : handshake_revisions[0];
  Json result = introduction();
  result["protocolVersion"] = peer.revision;
  result["serverInfo"] = server_info();
  return result;
}

/// Before the stateless revision, an error status other than 400 means that the session is lost.
ProtocolError method_error(bool stateless, int number, const std::string& why, int status = 400) {
  return {number, why, {}, stateless ? status : 200};
}

Json read_resource(const Json& params, bool stateless) {
  if (!member(params, "uri").is_string())
    throw method_error(stateless, code::invalid_params, "resources/read takes a uri");
  const std::string uri = string_in(params, "uri");
  Json contents = read_manual_page(uri);
  if (contents.is_null()) {
    throw method_error(stateless, stateless ? code::invalid_params : code::resource_not_found,
                       fmt("There is no resource '{}'; resources/list names them", printable(uri, 200)));
  }
  return {{"contents", std::move(contents)}};
}

}  // namespace

class Server::State {
 public:
  explicit State(ServerSettings settings) : settings_(std::move(settings)), catalog_(settings_) {}

  const ServerSettings& settings() const { return settings_; }

  Reply take(const Json& message, Peer& peer) try {
    const Json& method = member(message, "method");
    const Json& params = member(message, "params");
    if (member(message, "jsonrpc") != "2.0")
      throw ProtocolError{code::invalid_request, "A message is an object in which jsonrpc is \"2.0\""};
    // We send no requests, so no response concerns us.
    if (method.is_null() && (message.contains("result") || message.contains("error"))) return {};
    if (!method.is_string()) throw ProtocolError{code::invalid_request, "method must be a string"};
    if (!message.contains("id")) {
      if (peer.mirror && peer.revision.empty() && peer.mirror->revision != stateless_revision)
        throw ProtocolError{code::invalid_request, "Unsupported MCP-Protocol-Version"};
      if (method == "notifications/cancelled") running_.cancel(peer, member(params, "requestId"));
      return {};
    }
    if (!is_id(message["id"]))
      throw ProtocolError{code::invalid_request, "id must be a string or an integer"};
    if (!params.is_null() && !params.is_object())
      throw ProtocolError{code::invalid_params, "params must be an object"};
    return answer(message, is_stateless(message, peer), peer);
  } catch (const ProtocolError& error) {
    return {error_text(member(message, "id"), error), error.status};
  }

  Reply take_batch(const Json& messages, Peer& peer) {
    if (peer.revision != batch_revision || messages.empty() || messages.size() > largest_batch) {
      throw ProtocolError{code::invalid_request, fmt("Only revision {} has batches, here of 1 to {} messages",
                                                     batch_revision, largest_batch)};
    }
    std::vector<Reply> replies;
    for (const Json& message : messages) replies.push_back(take(message, peer));
    const auto gather = [replies] {
      Strings texts;
      for (const Reply& reply : replies) texts.push_back(reply.later ? reply.later() : reply.text);
      std::erase(texts, "");
      return texts.empty() ? "" : "[" + join(texts, ",") + "]";
    };
    const bool slow = std::ranges::any_of(replies, [](const Reply& reply) { return reply.later != nullptr; });
    return slow ? Reply{.later = gather} : Reply{gather()};
  }

 private:
  /// The answer to a method that asks for a list or a page; null for any other.
  Json fixed_content(const Json& method, const Json& params, bool stateless) const {
    if (method == "resources/read") return read_resource(params, stateless);
    Json list;
    if (method == "tools/list") list["tools"] = catalog_.descriptions();
    if (method == "resources/list") list["resources"] = list_manual_pages();
    if (method == "resources/templates/list") list["resourceTemplates"] = Json::array();
    if (!list.is_null() && !member(params, "cursor").is_null())
      throw method_error(stateless, code::invalid_params, "The list has only one page");
    return list;
  }

  Reply answer(const Json& request, bool stateless, Peer& peer) {
    const Json& method = request["method"];
    const Json& params = member(request, "params");
    Json result = Json::object();
    if (method == "tools/call") {
      const Json& arguments = member(params, "arguments");
      if (!member(params, "name").is_string() || !(arguments.is_null() || arguments.is_object()))
        throw method_error(stateless, code::invalid_params,
                           "tools/call takes a name, and arguments as an object");
      if (const Expected<> offered = catalog_.offers(string_in(params, "name")); !offered)
        throw method_error(stateless, code::invalid_params, offered.error());
      return start_call(request, stateless, peer);
    }
    if (Json content = fixed_content(method, params, stateless); !content.is_null()) {
      result = stateless ? cacheable(std::move(content)) : std::move(content);
    } else if (method == "server/discover") {
      result = cacheable(introduction());
      result["supportedVersions"] = all_revisions();
    } else if (method == "initialize" && !stateless) {
      result = initialize(params, peer);
    } else if (method != "ping" || stateless) {
      throw method_error(stateless, code::method_not_found,
                         "Method not found: " + printable(text_of(method), 80), 404);
    }
    return {.text = result_text(request["id"], std::move(result), stateless),
            .opens_session = method == "initialize"};
  }

  Reply start_call(const Json& request, bool stateless, const Peer& peer) {
    const RunningCall::Ticket ticket = running_.add(peer, request["id"]);
    if (!ticket) {
      return {result_text(request["id"],
                          tool_error(fmt("{} calls are running; wait for one to end", most_calls)),
                          stateless)};
    }
    const auto work = [this, request, stateless, peer, ticket]() -> std::string {
      const Json& params = request["params"];
      const auto cancelled = [&] {
        if (interrupted() || peer.gone()) *ticket = true;
        return ticket->load();
      };
      const auto report = [&](double seconds, const std::string& stage) {
        const Json& token = member(member(params, "_meta"), "progressToken");
        if (!is_id(token)) return;
        peer.notify(
            json_text({{"jsonrpc", "2.0"},
                       {"method", "notifications/progress"},
                       {"params", {{"progressToken", token}, {"progress", seconds}, {"message", stage}}}}));
      };
      try {
        ToolCall call(settings_, cancelled, report);
        Json result = catalog_.call(string_in(params, "name"), member(params, "arguments"), call);
        return *ticket ? "" : result_text(request["id"], std::move(result), stateless);
      } catch (const Cancelled&) {
        return "";
      }
    };
    return {.later = work};
  }

  ServerSettings settings_;
  Catalog catalog_;
  RunningCall running_;
};

Server::Server(ServerSettings settings) : state_(std::make_unique<State>(std::move(settings))) {}

Server::~Server() = default;

const ServerSettings& Server::settings() const { return state_->settings(); }

Reply Server::receive(std::string_view text, Peer& peer) try {
  const Json message = parse_message(text);
  return message.is_array() ? state_->take_batch(message, peer) : state_->take(message, peer);
} catch (const ProtocolError& error) {
  return {error_text({}, error), error.status};
}

}  // namespace muster::mcp
