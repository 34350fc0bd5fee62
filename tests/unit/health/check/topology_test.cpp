#include "health/check/topology.hpp"

#include <gtest/gtest.h>

#include <random>

#include "health/parsers/infiniband/topology_file.hpp"
#include "health/rules/network/cabling.hpp"
#include "model/metrics.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::topology_test {
namespace {

using Random = std::mt19937;

size_t between(Random& random, size_t low, size_t high) { return low + (random() % (high - low + 1)); }

struct Shape {
  size_t racks;
  size_t rails;
  size_t hosts;
  size_t spines;
};

Shape any_shape(Random& random) {
  return {between(random, 2, 5), between(random, 3, 8), between(random, 4, 9), between(random, 2, 4)};
}

/// The leaves' lines of `ibnetdiscover -p`, in any order.
std::string rail_fabric(const Shape& shape, Random& random) {
  Strings lines;
  for (size_t leaf = 0; leaf < shape.racks * shape.rails; ++leaf) {
    const auto cable = [&](size_t port, const std::string& far, const std::string& name) {
      lines.push_back(
          fmt("SW 1 {} 0x{:x} 4x NDR - {} ( 'leaf{}' - '{}' )\n", port + 1, 0x100 + leaf, far, leaf, name));
    };
    for (size_t i = 0; i < shape.hosts; ++i) {
      cable(i, fmt("CA 1 1 0x{:x}", 0x10000 + (leaf * 16) + i),
            fmt("n{} mlx5_{}", (leaf / shape.rails * shape.hosts) + i, leaf % shape.rails));
    }
    for (size_t i = 0; i < shape.spines; ++i)
      cable(32 + i, fmt("SW 1 {} 0x{:x}", leaf + 1, 0x200 + i), fmt("spine{}", i));
  }
  std::ranges::shuffle(lines, random);
  return join(lines, "");
}

TEST(Topology, ASoundFabricOfAnyShapeHasATorsetForEachRackAndNoFinding) {
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    const Shape shape = any_shape(random);
    Topology fabric = health::read_ibnetdiscover(rail_fabric(shape, random));
    EXPECT_EQ(fabric.uplinks.size(), shape.racks * shape.rails * shape.spines);
    for (const auto& one : fabric.switches) EXPECT_EQ(one.level, one.name.starts_with("leaf") ? 1 : 2);
    EXPECT_EQ(torsets_of(fabric).size(), shape.racks);
    EXPECT_TRUE(health::review_cabling(fabric).empty());
  }
}

TEST(Topology, OneCableMovedToAnyOtherLeafIsNamedAndChangesNoTorset) {
  Random random(2);
  for (int round = 0; round < 40; ++round) {
    const Shape shape = any_shape(random);
    Topology fabric = health::read_ibnetdiscover(rail_fabric(shape, random));
    Topology::Host& host = fabric.hosts[random() % fabric.hosts.size()];
    Topology::Port& port = host.ports[random() % shape.rails];
    const size_t leaves = shape.racks * shape.rails;
    port.leaf = (port.leaf.value_or(0) + between(random, 1, leaves - 1)) % leaves;
    const auto findings = health::review_cabling(fabric);
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0].node + findings[0].component, host.name + port.name);
    for (const Torset& torset : torsets_of(fabric)) EXPECT_EQ(torset.hosts.size(), shape.hosts);
  }
}

TEST(Topology, DamagedTextIsReadOrRefused) {
  Random random(3);
  const Strings samples{rail_fabric({1, 2, 2, 1}, random),
                        "Switch 8 \"S-01\" # \"l\" lid 1\n[1] \"H-02\"[1](03) # \"n1 HCA-1\" lid 2 4xHDR\n"
                        "Ca 1 \"H-02\" # \"n1 HCA-1\"\n[1](03) \"S-01\"[1] # lid 2 lmc 0 \"l\" lid 1 4xHDR\n",
                        "SwitchName=a Nodes=n[1-2],0x12\nSwitchName=b Switches=a,c\nSwitchName=c "
                        "Switches=b\nBlockName=x Nodes=n1\n"};
  int refused = 0;
  for (size_t round = 0; round < 1500; ++round) {
    std::string text = samples[round % 3];
    for (int i = 0; i < 2; ++i)
      text.replace(random() % text.size(), random() % 4, 1, text[random() % text.size()]);
    try {
      Topology fabric = health::join_topologies(
          {}, {round % 3 == 2 ? health::read_switch_list(text) : health::read_ibnetdiscover(text)});
      health::review_cabling(fabric);
      for (const auto& cable : fabric.uplinks)
        EXPECT_LE(fabric.switches.at(cable.lower).level, fabric.switches.at(cable.upper).level) << text;
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(Topology, SurveyedNodesKeepTheirOrderAndAreFoundByGuidOrName) {
  const std::string path = testing::TempDir() + fmt("topology-{}.conf", std::random_device()());
  FileWriter file(path);
  file.write("SwitchName=a Nodes=n[1-2],other\nSwitchName=b Nodes=0x77\nSwitchName=top Switches=a,b\n");
  file.commit();
  std::vector<Node> nodes{{.name = "vm"}, {.name = "n2.site"}, {.name = "n1"}, {.name = "stranger"}};
  nodes[0].observed.part(PartKind::rdma_port, "mlx5_0").add_text(metric::port_guid, "0x0000000000000077");
  const Topology surveyed = health::topology_of(nodes, {path});
  const Topology alone = health::topology_of({}, {path});
  std::remove(path.c_str());

  Strings placed;
  for (const auto& host : surveyed.hosts) {
    placed.push_back(host.name);
    for (const auto& port : host.ports)
      placed.back() += fmt(" {}@{}", port.name, surveyed.switches.at(port.leaf.value_or(9)).name);
  }
  EXPECT_EQ(placed, (Strings{"vm mlx5_0@b", "n2.site @a", "n1 @a", "stranger"}));
  EXPECT_EQ(surveyed.switches[2].level, 2);
  EXPECT_EQ(surveyed.uplinks.size(), 2U);
  EXPECT_EQ(alone.hosts.size(), 3U);
}

}  // namespace
}  // namespace muster::topology_test
