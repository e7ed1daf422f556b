/* What stands beside a prediction: a window's series, origin and time, and the columns that were asked for.
 */
#pragma once

#include "data/batches/examples.h"

/* Sets the dataset's label_names, and what goes with them. */
void labels_name(const Plan *plan, Dataset *dataset);

/* Those of the example with this anchor row, laid out as Annotation.labels says. */
bool labels_read(Region *region, const Plan *plan, const Examples *examples, int64_t row, TextList *labels,
                 Error *error);
