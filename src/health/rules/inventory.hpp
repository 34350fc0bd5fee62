// A machine's inventory: the GPUs, NVLinks, fabric ports, fans and power supplies that it has had in any
// boot, and the speeds that its links have reached. The history keeps it, and rules compare the node with it.
//
// An inventory only grows. What has gone stays in it, and so stays missing, until an operator records the
// change.
#pragma once

#include <string>

#include "model/run.hpp"

namespace muster::health {

/// The VM's id or the firmware's UUID; empty if neither could be read.
std::string_view machine_id(const Observations& observed);

/// Whether an inventory is of this machine, and not of another that had its name.
bool is_same_machine(const Observations& inventory, const Observations& observed);

/// Whether the GPUs on the PCI bus could be counted. Some sandboxes show no bus at all.
bool gpus_were_counted(const Observations& observed);

/// The inventory of a node that has been judged, with whatever it now has more of.
Observations updated_inventory(const Node& node);

/// An inventory which says that the machine is meant to be exactly as it was observed.
Observations inventory_after_change(const Observations& observed);

/// "8 GPUs, 144 NVLinks and 8 active fabric ports".
std::string describe_inventory(const Observations& inventory);

/// The inventory's record of a GPU or port, or of the one whose place it has taken; null if there is none.
const Part* find_in_inventory(const Observations& inventory, const Part& part);

/// The part's speed in the inventory, to that partner if it is a copy between GPUs.
std::optional<double> speed_in_inventory(const Observations& inventory, const Part& part,
                                         const Metric& metric, Symbol method, Symbol partner = {});

/// Whether an operator has recorded that the part is meant to be as the inventory has it.
bool is_change_recorded(const Observations& inventory, const Part& part);

/// Ends a message about something that is gone.
inline constexpr std::string_view how_to_record_a_change = "if that is intended, run `muster nodes changed`";

}  // namespace muster::health
