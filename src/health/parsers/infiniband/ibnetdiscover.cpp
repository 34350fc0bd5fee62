// The output of ibnetdiscover: a record for each switch and adapter, or with -p a line for each port.

#include <algorithm>
#include <set>

#include "health/parsers/infiniband/cable_list.hpp"
#include "health/parsers/infiniband/topology_file.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

using Kind = CableEnd::Kind;

[[noreturn]] void refuse() {
  throw InputError("it is cut short or damaged; save ibnetdiscover's output again");
}

int port_number(std::string_view text) {
  const auto number = parse_integer(trim(text));
  if (number < 0 || number > 255) refuse();
  return static_cast<int>(*number);
}

std::string guid_in(std::string_view text) {
  std::string guid = canonical_guid(text);
  if (guid.empty()) refuse();
  return guid;
}

/// From the first quotation mark to the last.
std::string_view quoted(std::string_view text, char mark) {
  const size_t first = text.find(mark);
  const size_t last = text.rfind(mark);
  return first == last ? "" : text.substr(first + 1, last - first - 1);
}

Kind kind_of(std::string_view tag) {
  const char letter = tag.empty() ? ' ' : to_lower(tag[0]);
  if (letter == 's') return Kind::crossbar;
  return letter == 'r' ? Kind::router : Kind::adapter;
}

/// "4xNDR", or "" for a width or speed that the tool did not know.
std::string link_of(std::string_view text) {
  if (link_rate(text) <= 0 || !contains(lower(text), "x")) return "";
  std::string link(text);
  for (char& c : link) c = is_letter(c) ? static_cast<char>(to_lower(c) - 'a' + 'A') : c;
  link[link.find('X')] = 'x';
  return link;
}

/// `Switch 65 "S-2c5eab0300b87b40" # "leaf 4" enhanced port 0 lid 73 lmc 0`
bool starts_record(std::string_view line) {
  const auto fields = words(before(line, "#"));
  return fields.size() == 3 && contains(Strings{"switch", "ca", "rt"}, lower(fields[0])) &&
         parse_integer(fields[1]) && fields[2].starts_with('"');
}

/// `CA 134 1 0x7cfe9003003b4bde 4x EDR - SW 1719 10 0x7cfe9003009ce5b0 ( 'n1 HCA-1' - 'leaf 4' )`
bool is_port_line(std::string_view line) {
  const auto fields = words(line.substr(0, 60));
  return fields.size() >= 4 && contains(Strings{"sw", "ca", "rt"}, lower(fields[0])) &&
         parse_integer(fields[1]) && lower(fields[3]).starts_with("0x");
}

class DiscoveryParser {
 public:
  void read(std::string_view line) {
    if (is_port_line(line)) return read_port_line(line);
    if (starts_record(line)) return start_record(line);
    if (record_ && line.size() > 1 && line[0] == '[' && is_digit(line[1])) read_link(line);
  }

  Topology finish() const {
    // Switches come first, so a file that lacks only adapters' records may still hold every cable.
    for (const auto& [guid, description] : cables_.switches()) {
      if (record_ && !recorded_.contains(guid))
        throw InputError(fmt("it is truncated: a cable leads to the switch {}, which has no record", guid));
    }
    return cables_.topology();
  }

 private:
  void start_record(std::string_view line) {
    const std::string_view id = quoted(before(line, "#"), '"');
    record_ = {kind_of(id), guid_in(after(id, "-")), 0, std::string(quoted(after(line, "#"), '"'))};
    recorded_.insert(record_->guid);
    if (record_->kind == Kind::crossbar) cables_.add_switch(*record_);
  }

  /// `[1](PORT GUID) "S-GUID"[8] # lid 246 lmc 0 "leaf 4" lid 119 4xNDR`; only adapters have port GUIDs.
  void read_link(std::string_view line) {
    const std::string_view ends = before(line, "#");
    const std::string_view comment = after(line, "#");
    const std::string_view id = quoted(ends, '"');
    const auto complete = [](CableEnd end, std::string_view text) {
      if (!contains(text, "]")) refuse();
      end.port = port_number(before(after(text, "["), "]"));
      if (end.kind != Kind::crossbar && contains(text, "("))
        end.guid = guid_in(before(after(text, "("), ")"));
      return end;
    };
    const CableEnd far{kind_of(id), guid_in(after(id, "-")), 0, std::string(quoted(comment, '"'))};
    std::string link;
    for (const std::string_view word : words(comment.substr(comment.rfind('"') + 1)))
      link = std::max(link, link_of(word));
    cables_.add({complete(record_.value_or(CableEnd{}), before(ends, "\"")),
                 complete(far, ends.substr(ends.rfind('"'))), link});
  }

  void read_port_line(std::string_view line) {
    const auto fields = words(before(line, "'"));
    const std::string_view names = quoted(line, '\'');
    const bool cabled = fields.size() == 12 && line.ends_with(')');
    if (!cabled && (fields.size() != 6 || !line.ends_with('\''))) refuse();
    const auto end_at = [&](size_t first, std::string_view description) {
      return CableEnd{kind_of(fields[first]), guid_in(fields[first + 3]), port_number(fields[first + 2]),
                      std::string(description)};
    };
    const CableEnd near = end_at(0, before(names, "' - '"));
    if (near.kind == Kind::crossbar) cables_.add_switch(near);
    if (cabled)
      cables_.add({near, end_at(7, after(names, "' - '")), link_of(fmt("{}{}", fields[4], fields[5]))});
  }

  std::optional<CableEnd> record_;
  std::set<std::string> recorded_;
  CableList cables_;
};

}  // namespace

bool is_ibnetdiscover(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'),
                             [](std::string_view line) { return starts_record(line) || is_port_line(line); });
}

Topology read_ibnetdiscover(std::string_view text) {
  DiscoveryParser discovery;
  for_each_line(text, [&](std::string_view line) { discovery.read(line); });
  return discovery.finish();
}

}  // namespace muster::health
