// The table `findings`: the diagnosed causes of lost time, ranked. rule.h tells how to add one.
#pragma once

#include "analyze/analysis.h"

// What stands in `command` for the words that name the input.
#define COMMAND_PATH " PATH"

#define FINDINGS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(priority, NUMBER, KEY, \
      "Its place in the ranking, from 1. The finding with the largest gain or cost comes first.") \
    X(kind, TEXT, KEY, "The kind of problem, as a fixed word that scripts can match.") \
    X(worker, TEXT, SAME, \
      "The worker that causes it, or the worst of several. Null if the input does not show which.") \
    X(workers, TEXT, SAME, "All the workers that cause it, with ranges: `4-5,9` or `rank4-5,rank9`.") \
    X(subject, TEXT, SAME, "The call path, operator or device to look at.") \
    X(at_stake_ns, DURATION, SAME, \
      "The wall time that it costs over all counted steps; for a finding with a gain, the gain over all of them. " \
      "Null if it cannot be estimated.") \
    X(at_stake_pct, PERCENT, SAME, \
      "Its cost as a share of the counted steps, of a coupled model's run phase, or of a profile.") \
    X(message, TEXT, SAME, "What was found, with the figures that show it.") \
    X(advice, TEXT, SAME, "What to try.") \
    X(command, TEXT, SAME, \
      "A command to run next: the `whatif` that predicts the gain, or else the one in `evidence`. `PATH` stands for " \
      "the input.") \
    X(gain_ns, DURATION, SAME, \
      "How much shorter a step would be with the problem fixed, predicted by replaying the trace. Null for findings " \
      "that are not replayed.") \
    X(gain_pct, PERCENT, SAME, \
      "`gain_ns` as a share of the measured step. The gains of one job add up to less than 100%.") \
    X(evidence, TEXT, SAME, "The `table` command that shows the rows behind it.")

struct findings_row {
    FINDINGS_COLUMNS(ROW_FIELD)
};

extern const struct analysis findings_analysis;
