// JSON-RPC's envelopes, and the revision that a request is in.
#pragma once

#include <nlohmann/json.hpp>

#include "mcp/server.hpp"
#include "util/json.hpp"

namespace muster::mcp {

inline constexpr std::string_view stateless_revision = "2026-07-28";
/// The newest first.
inline constexpr std::array handshake_revisions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

namespace code {
inline constexpr int parse_error = -32700;
inline constexpr int invalid_request = -32600;
inline constexpr int method_not_found = -32601;
inline constexpr int invalid_params = -32602;
/// Only before the stateless revision, which has invalid_params for it.
inline constexpr int resource_not_found = -32002;
inline constexpr int header_mismatch = -32020;
inline constexpr int unsupported_revision = -32022;
}  // namespace code

struct ProtocolError {
  int code = 0;
  std::string message;
  Json data;
  /// HTTP's.
  int status = 400;
};

Json all_revisions();

/// Throws ProtocolError for what is no JSON, or is nested too deep to handle.
Json parse_message(std::string_view text);
/// A string or an integer, as ids and progress tokens are.
bool is_id(const Json& value);
/// Whether the request names its own revision. Throws ProtocolError if it is in none that is served, or if
/// its headers disagree with it.
bool is_stateless(const Json& request, const Peer& peer);

std::string result_text(const Json& id, Json result, bool stateless);
std::string error_text(const Json& id, const ProtocolError& error);
Json server_info();

}  // namespace muster::mcp
