/* Loads the Parquet module. */
#include "engine/core/parquet.h"

#include "engine/core/module.h"

const Parquet *parquet_load(const char *user, Error *error)
{
    const Parquet *parquet = module_load("parquet", false, error);
    if (!parquet) {
        error_prepend(error, "%s needs the Parquet module (", user);
        error_append(error, "); build it with 'sh .make/setup && make', which downloads DuckDB");
    }
    return parquet;
}
