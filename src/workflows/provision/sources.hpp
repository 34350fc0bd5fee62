// Whether the images and files that a cluster is made from are still published.
#pragma once

#include "util/text.hpp"

namespace muster::provision {

struct Source {
  /// Its name in versions.yaml.
  std::string pin;
  /// A URL, or the name of a container image.
  std::string address;
  /// For an index of packages: text that it must hold.
  std::string listing;
};

/// Throws, naming each that its server says it does not have. One that this machine cannot ask about is only
/// mentioned, since it is Azure that fetches the images.
void require_published(const std::vector<Source>& sources);

/// Whether its registry says that it does not have the image. One that cannot be asked is only mentioned.
bool is_image_gone(const std::string& image);

/// Where a registry serves an image's manifest.
std::string manifest_url(std::string_view image);

}  // namespace muster::provision
