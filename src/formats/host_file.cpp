#include "formats/host_file.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/format.hpp"
#include "formats/text_input.hpp"

namespace muster {
namespace {

bool is_section(std::string_view line) { return line.starts_with('[') && line.ends_with(']'); }

/// Ansible's "gpu[01:16:2]" and "db-[a:c]", in the usual syntax.
std::string from_ansible(std::string_view pattern) {
  const std::string_view range = before(after(pattern, "["), "]");
  const auto bounds = split(range, ':');
  if (bounds.size() < 2 || !contains(pattern, "]")) return std::string(pattern);
  const std::string_view head = before(pattern, "[");
  const std::string tail = from_ansible(after(pattern, "]"));
  if (bounds[0].size() != 1 || bounds[1].size() != 1 || !is_letter(bounds[0][0]) ||
      !is_letter(bounds[1][0])) {
    return fmt("{}[{}-{}/{}]{}", head, bounds[0], bounds[1], bounds.size() > 2 ? bounds[2] : "1", tail);
  }
  if (contains(tail, ",")) throw InputError("a name may hold only one range of letters");
  Strings names;
  for (char letter = bounds[0][0]; letter <= bounds[1][0]; ++letter)
    names.push_back(fmt("{}{}{}", head, letter, tail));
  return join(names, ",");
}

void apply_variable(std::string_view setting, HostAddress& host) {
  const std::string name = lower(trim(before(setting, "=")));
  std::string value(trim(after(setting, "=")));
  std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
  std::string* field = nullptr;
  if (name == "ansible_host" || name == "ansible_ssh_host") field = &host.address;
  if (name == "ansible_user" || name == "ansible_ssh_user") field = &host.user;
  if (name == "ansible_port" || name == "ansible_ssh_port" || name == "port") field = &host.port;
  // The nearest setting wins, and is applied first.
  if (field == nullptr || !field->empty()) return;
  validate_host_name(value);
  *field = value;
}

class Reader {
 public:
  explicit Reader(bool ansible) : ansible_(ansible) {}

  void take(std::string_view line) {
    if (is_section(line)) {
      group_ = before(line.substr(1, line.size() - 2), ":");
      kind_ = before(after(line, ":"), "]");
    } else if (kind_ == "vars") {
      HostAddress unused;
      apply_variable(line, unused);
      variables_[group_].emplace_back(line);
    } else if (kind_ == "children") {
      parents_.emplace(line, group_);
    } else {
      take_hosts(line);
    }
  }

  std::vector<HostAddress> finish() {
    for (const auto& [index, group] : memberships_) inherit(group, hosts_[index], 0);
    for (HostAddress& host : hosts_) inherit("all", host, 0);
    return std::move(hosts_);
  }

 private:
  void take_hosts(std::string_view line) {
    const auto fields = words(line);
    if (fields.size() > 1 && !contains(line, "=") && !parse_integer(fields[1])) {
      throw InputError(fmt("'{}' is not one host; put each on a line of its own, and # before a comment",
                           printable(line, 60)));
    }
    if (std::ranges::count(fields[0], '[') > 8) throw InputError("this name has too many ranges");
    for (const std::string& name : expand_names(from_ansible(fields[0]))) {
      HostAddress host = parse_host_address(name);
      // Outside Ansible, "host:8" is MPICH's count of processes.
      if (!ansible_) host.port.clear();
      for (const std::string_view field : fields) apply_variable(field, host);
      const auto [known, fresh] = positions_.emplace(host.name, hosts_.size());
      if (fresh) hosts_.push_back(std::move(host));
      if (!group_.empty()) memberships_.emplace_back(known->second, group_);
      if (++named_ > 10 * most_hosts || hosts_.size() > most_hosts)
        throw InputError(fmt("it names more than {} hosts", most_hosts));
    }
  }

  void inherit(const std::string& group, HostAddress& host, int depth) {
    if (depth > 8 || ++named_ > 100 * most_hosts) throw InputError("its groups contain each other");
    for (const std::string& setting : variables_[group]) apply_variable(setting, host);
    for (auto [parent, end] = parents_.equal_range(group); parent != end; ++parent)
      inherit(parent->second, host, depth + 1);
  }

  bool ansible_;
  std::string group_;
  std::string kind_;
  size_t named_ = 0;
  std::vector<HostAddress> hosts_;
  std::map<std::string, size_t> positions_;
  std::vector<std::pair<size_t, std::string>> memberships_;
  std::map<std::string, Strings> variables_;
  std::multimap<std::string, std::string> parents_;
};

}  // namespace

std::vector<HostAddress> read_host_file(const std::string& path) {
  TextInput input(path);
  const std::string text = input.read_all(size_t{16} << 20);
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) line = trim(line).starts_with(';') ? "" : trim(before(line, "#"));
  Reader reader(std::ranges::any_of(lines, is_section) || contains(text, "ansible_"));
  size_t number = 0;
  try {
    for (const std::string_view line : lines) {
      ++number;
      if (!line.empty()) reader.take(line);
    }
    std::vector<HostAddress> hosts = reader.finish();
    if (hosts.empty()) throw InputError("it names no host");
    return hosts;
  } catch (const InputError& error) {
    throw InputError(fmt("{}:{}: {}", input.name(), number, error.what()));
  }
}

}  // namespace muster
