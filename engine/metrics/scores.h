/* Lists of scores as a run reports them: NAME, val_NAME and test_NAME. */
#pragma once

#include "engine/metrics/scorer.h"

const char *split_prefix(Split split); /* "", "val_" or "test_" */

/* Appends what the scorer holds, under the split's prefix. */
void scores_add(Region *region, Scores *scores, Scorer *scorer, Split split);
void scores_add_prefixed(Region *region, Scores *scores, Scores plain, Split split);

/* Appends the names that a split would be scored under, with no values. */
void scores_add_names(Region *region, Scores *scores, ObjectiveList objectives, Split split);

/* The metric that a name such as val_price_mae ends in, or NULL. */
const Kind *metric_named_in(const char *name);

/*
 * Fails with STATUS_USAGE, listing the names that there are, unless `name` is one. `asker` is a config key.
 */
bool scores_require(Scores known, const char *name, const char *asker, Place place, Error *error);

/* The standard deviation of each score over two or more lists with the same names. */
Scores scores_spread(Region *region, const Scores *lists, int64_t count);

Label format_with_spread(const Score *score, Scores spread); /* 0.9312 ± 0.004, if `spread` has its name */

/* A mapping of names to values, and back. Reading leaves `higher_is_better` false. */
Tree *scores_write(Region *region, Scores scores);
Scores scores_read(Region *region, const Tree *tree);

/* Warns of those that are NaN or infinite. `whose` ends the phrase "the rmse ...", and may be "". */
void scores_warn_of_non_finite(Scores scores, const char *whose, Reporter *reporter);
