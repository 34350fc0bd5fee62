// A node's journal: what one history passes to another. Journals are merged by union, so neither their order
// nor repeats matter. docs/reference/history.md says what carries them.
#pragma once

#include "health/history/history.hpp"
#include "health/history/trends.hpp"
#include "util/error.hpp"

namespace muster::health {

struct JournalRun {
  /// It holds this node alone.
  Run run;
  /// Most readings of the parts that never failed are left out.
  bool abridged = false;
};

/// What a later check of the node is to be compared with. See shared_past.hpp.
struct SharedPast {
  std::string kind;
  std::string id;
  double updated = 0;
  Observations kept;
};

struct Journal {
  std::string node;
  /// It changes when there is news, but not with each repeat of a check. Empty if the journal is.
  std::string digest;
  /// Each list has the oldest first.
  std::vector<RecordedAction> actions;
  std::vector<JournalRun> runs;
  std::vector<SharedPast> pasts;
  std::vector<DailyFigures> figures;
};

/// A `note` has only what is needed to hold, repair and resume the node. A `file` has whole runs and what a
/// watch saw, and that on the `node` has the node's daily figures too.
enum class JournalForm : uint8_t { note, file, node };

/// The last 90 days of a node, and however old it is, the drain that still holds it.
Journal journal_of(History& history, const std::string& node, JournalForm form);

/// The part of a digest that the daily figures do not change.
inline std::string_view without_figures(std::string_view digest) { return before(digest, "-"); }

/// Call it within a transaction. Entries from the future, which could
/// clear faults that have yet to happen, are left out.
void merge_journal(History& history, const Journal& journal);

/// One word, which starts with `journal_mark`. The oldest entries are left out until it fits the form's
/// limit, but never the drain that holds the node, or its run. Empty for an empty journal.
std::string journal_text(Journal journal, JournalForm form);
/// The text may come from anywhere. It is refused unless it is of this node, with or without a domain.
Expected<Journal> read_journal(std::string_view text, const std::string& node);

/// Such a journal can be neither read nor replaced.
bool is_from_newer_muster(std::string_view text);

/// The drain that has had no resume after it; null if there is none.
const RecordedAction* standing_drain(const std::vector<RecordedAction>& actions);

}  // namespace muster::health
