// The manual's pages, which the server offers as resources and `muster help` prints.
#pragma once

#include "mcp/messages.hpp"
#include "util/embedded.hpp"

namespace muster::mcp {

/// Each goes by its path under docs/.
EmbeddedFiles manual_files();

/// For resources/list: each page's URI, title and first paragraph.
Json list_manual_pages();
/// For resources/read: the contents of the page with this URI, or null if there is none.
Json read_manual_page(std::string_view uri);

}  // namespace muster::mcp
