#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "workflows/provision/aks_readiness.hpp"
#include "workflows/provision/aks_version.hpp"
#include "workflows/provision/firewall.hpp"
#include "workflows/provision/sources.hpp"

namespace muster::provision::provision_test {
namespace {

Json offered_versions() {
  return Json::parse(R"({"values": [
    {"version": "1.100", "isPreview": true, "capabilities": {"supportPlan": ["KubernetesOfficial"]}},
    {"version": "1.37", "capabilities": {"supportPlan": ["KubernetesOfficial"]}},
    {"version": "1.36", "capabilities": {"supportPlan": ["KubernetesOfficial"]}, "patchVersions": {"1.36.2": {}}},
    {"version": "1.34", "capabilities": {"supportPlan": ["AKSLongTermSupport"]}}]})");
}

std::string version_for(const char* wanted, bool chosen, const char* running = "") {
  return kubernetes_version({.version = wanted, .chosen = chosen}, offered_versions(), running);
}

TEST(KubernetesVersion, ANewClusterGetsTheNearestThatIsSupported) {
  EXPECT_EQ(version_for("1.34", false), "1.36");
  EXPECT_EQ(version_for("1.37", false), "1.37");
  EXPECT_EQ(version_for("1.40", false), "1.37");
  EXPECT_THROW(kubernetes_version({.version = "1.36"}, nullptr, ""), std::runtime_error);
}

TEST(KubernetesVersion, TheFilesChoiceIsTakenOrRefused) {
  EXPECT_EQ(version_for("1.36.2", true), "1.36.2");
  EXPECT_EQ(version_for("1.100", true), "1.100");
  EXPECT_THROW(version_for("1.34", true), std::runtime_error);
  EXPECT_THROW(version_for("1.36.9", true), std::runtime_error);
}

TEST(KubernetesVersion, AClusterIsUpgradedOnlyWhenTheFileAsks) {
  EXPECT_EQ(version_for("1.36", false, "1.34.3"), "1.34.3");
  EXPECT_EQ(version_for("1.34", true, "1.34.3"), "1.34.3");
  EXPECT_EQ(version_for("1.34", true, "1.36.2"), "1.36.2");
  EXPECT_EQ(version_for("1.37", true, "1.36.2"), "1.37");
}

TEST(Firewall, NothingIsLostOrListedTwice) {
  const Json present = Json::parse(R"({"defaultAction": "Allow", "ipRules": [{"value": "203.0.113.7"}],
    "virtualNetworkRules": [{"id": "/A"}, {"id": "/gone", "state": "NetworkSourceDeleted"}]})");
  const Json wanted = Json::parse(R"({"defaultAction": "Allow",
    "ipRules": [{"value": "203.0.113.7"}, {"value": "192.0.2.0/24"}],
    "virtualNetworkRules": [{"id": "/A"}, {"id": "/b"}]})");
  EXPECT_EQ(firewall_admitting(present, {"192.0.2.0/24", "203.0.113.7/32"}, {"/a", "/b"}), wanted);
  EXPECT_EQ(firewall_admitting(nullptr, {}, {})["defaultAction"], "Deny");
}

TEST(Sources, AnImagesManifestIsWhereItsRegistryKeepsIt) {
  EXPECT_EQ(manifest_url("ubuntu"), "https://registry-1.docker.io/v2/library/ubuntu/manifests/latest");
  EXPECT_EQ(manifest_url("rocm/dev:7.1"), "https://registry-1.docker.io/v2/rocm/dev/manifests/7.1");
  EXPECT_EQ(manifest_url("a.example:5000/b/c:1@sha256:ff"),
            "https://a.example:5000/v2/b/c/manifests/sha256:ff");
}

TEST(SubnetId, WhateverIsAcceptedIsPlainAndReadsBackTheSame) {
  const std::string id =
      "/subscriptions/1a/resourceGroups/it/providers/Microsoft.Network/virtualNetworks/n/subnets/s";
  ASSERT_EQ(SubnetId::parse(id)->str(), id);
  std::mt19937 chance(21);
  for (int i = 0; i < 2000; ++i) {
    std::string text = id;
    text[chance() % text.size()] = static_cast<char>(chance());
    const auto subnet = SubnetId::parse(text);
    if (!subnet) continue;
    EXPECT_TRUE(is_made_of(subnet->str(), "/-_.()")) << text;
    EXPECT_TRUE(equal_ignoring_case(subnet->str(), text)) << text;
  }
}

Json nodes_with_gpus(const std::vector<int>& counts) {
  Json nodes;
  for (const int count : counts) {
    Json& node = nodes["items"].emplace_back();
    node["metadata"]["name"] = "n" + std::to_string(nodes["items"].size());
    node["status"]["allocatable"]["nvidia.com/gpu"] = std::to_string(count);
  }
  return nodes;
}

TEST(PoolReadiness, AStragglerHoldsUpTheOthersOnlyForAWhile) {
  const Profile profile;
  PoolReadiness pool({.count = 3, .profile = &profile}, 15min);
  const Instant start{};
  EXPECT_THROW(pool.require(nodes_with_gpus({0, 0, 0}), start + 30min), TransientError);
  EXPECT_THROW(pool.require(nodes_with_gpus({8, 0, 0}), start + 31min), TransientError);
  EXPECT_THROW(pool.require(nodes_with_gpus({8, 8, 0}), start + 45min), TransientError);
  EXPECT_THROW(pool.require(nodes_with_gpus({8, 8, 0}), start + 59min), TransientError);
  EXPECT_TRUE(contains(pool.require(nodes_with_gpus({8, 8, 0}), start + 60min), "no nvidia.com/gpu on n3"));
  EXPECT_EQ(pool.require(nodes_with_gpus({8, 8, 8}), start + 61min), "");
}

}  // namespace
}  // namespace muster::provision::provision_test
