#include "mcp/manual.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "util/text.hpp"

namespace muster::mcp {
namespace {

/// The pages' relative links lead to each other's URIs.
constexpr std::string_view manual_root = "muster://docs/";
constexpr std::string_view markdown_type = "text/markdown";

}  // namespace

Json list_manual_pages() {
  Json pages = Json::array();
  for (const auto& [name, content] : manual_files()) {
    std::string opening(before(after(content, "\n\n"), "\n\n"));
    std::ranges::replace(opening, '\n', ' ');
    pages.push_back({{"uri", std::string(manual_root).append(name)},
                     {"name", name},
                     {"title", after(before(content, "\n"), "# ")},
                     {"description", opening},
                     {"mimeType", markdown_type},
                     {"size", content.size()}});
  }
  return pages;
}

Json read_manual_page(std::string_view uri) {
  if (!uri.starts_with(manual_root)) return {};
  const std::string_view text = embedded_content(manual_files(), before(uri.substr(manual_root.size()), "#"));
  if (text.empty()) return {};
  return Json::array({{{"uri", uri}, {"mimeType", markdown_type}, {"text", text}}});
}

}  // namespace muster::mcp
