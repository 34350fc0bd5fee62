#include "mcp/messages.hpp"

#include <nlohmann/json.hpp>

#include "mcp/results.hpp"
#include "mcp/texts.hpp"
#include "util/base64.hpp"
#include "util/format.hpp"

namespace muster::mcp {
namespace {

bool nests_within(const Json& value, int levels) {
  if (!value.is_structured()) return true;
  return levels > 0 &&
         std::ranges::all_of(value, [&](const Json& part) { return nests_within(part, levels - 1); });
}

[[noreturn]] void unsupported(const std::string& revision) {
  throw ProtocolError{code::unsupported_revision,
                      "Unsupported protocol version",
                      {{"supported", all_revisions()}, {"requested", printable(revision, 80)}}};
}

void match_header(std::string_view name, std::optional<std::string> header, const Json& in_body) {
  constexpr std::string_view opening = "=?base64?";
  if (name == "Mcp-Name" && header && header->starts_with(opening) && header->ends_with("?="))
    header = decode_base64(before(header->substr(opening.size()), "?="));
  if (!header || in_body != *header)
    throw ProtocolError{code::header_mismatch,
                        fmt("The {} header is missing or differs from the body", name)};
}

}  // namespace

bool begins_with_initialize(std::string_view revision) {
  return std::ranges::find(handshake_revisions, revision) != handshake_revisions.end();
}

Json all_revisions() {
  Strings revisions{std::string(stateless_revision)};
  for (const std::string_view revision : handshake_revisions) revisions.emplace_back(revision);
  return revisions;
}

Json parse_message(std::string_view text) {
  // The parser would take a NUL for the end.
  Json message = Json::parse(text.find('\0') == std::string_view::npos ? text : "", nullptr, false);
  if (message.is_discarded())
    throw ProtocolError{code::parse_error, "The message is not valid JSON in UTF-8"};
  if (!nests_within(message, 64))
    throw ProtocolError{code::invalid_request, "The message is nested more than 64 deep"};
  return message;
}

bool is_id(const Json& value) { return value.is_string() || value.is_number_integer(); }

bool is_stateless(const Json& request, const Peer& peer) {
  const Json& params = member(request, "params");
  const Json& meta = member(params, "_meta");
  const Json& revision = member(meta, "io.modelcontextprotocol/protocolVersion");
  const Json& method = member(request, "method");
  if (revision.is_null() && method != "server/discover") {
    if (!peer.revision.empty() || method == "initialize" || (method == "ping" && !peer.mirror)) return false;
    if (peer.mirror && peer.mirror->revision != stateless_revision)
      unsupported(peer.mirror->revision.value_or(""));
  }
  if (!revision.is_string()) {
    throw ProtocolError{code::invalid_params,
                        "Name the revision in params._meta, as io.modelcontextprotocol/protocolVersion, or "
                        "begin with initialize"};
  }
  if (peer.mirror) {
    match_header("MCP-Protocol-Version", peer.mirror->revision, revision);
    match_header("Mcp-Method", peer.mirror->method, method);
    if (method == "tools/call") match_header("Mcp-Name", peer.mirror->name, member(params, "name"));
    if (method == "resources/read") match_header("Mcp-Name", peer.mirror->name, member(params, "uri"));
  }
  const auto& named = revision.get_ref<const std::string&>();
  if (begins_with_initialize(named) && method != "server/discover") return false;
  if (named != stateless_revision && !begins_with_initialize(named)) unsupported(named);
  if (!member(meta, "io.modelcontextprotocol/clientCapabilities").is_object())
    throw ProtocolError{code::invalid_params,
                        "params._meta lacks io.modelcontextprotocol/clientCapabilities"};
  return true;
}

Json server_info() { return {{"name", "muster"}, {"version", MUSTER_VERSION}}; }

std::string result_text(const Json& id, Json result, bool stateless) {
  if (stateless) {
    result["resultType"] = "complete";
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
  }
  return json_text({{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}});
}

std::string error_text(const Json& id, const ProtocolError& error) {
  Json message{{"jsonrpc", "2.0"}, {"error", {{"code", error.code}, {"message", error.message}}}};
  // MCP's schemas leave out an id that is not known, where JSON-RPC has null.
  if (is_id(id)) message["id"] = id;
  if (!error.data.is_null()) message["error"]["data"] = error.data;
  return json_text(message);
}

std::string refusal(const std::string& message) { return error_text({}, {code::invalid_request, message}); }

std::string too_long_refusal() { return refusal("The message is longer than 1 MiB"); }

}  // namespace muster::mcp
