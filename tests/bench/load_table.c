/*
 * load-table DATA: loads a `data` section's table, infers its types and checks its cells, but fits no
 * encoder. It prints the seconds that this took once the Parquet module was linked; opening DuckDB is among
 * them.
 */
#include <stdio.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/config/config.h"
#include "engine/core/dataset.h"
#include "engine/core/parquet.h"

int main(int count, char **arguments)
{
    Region region = {0};
    Error error = {STATUS_USAGE, "usage: load-table '{train: FILE, target: COLUMN}'"};
    const Tree *settings = count == 2 ? config_parse_text(&region, arguments[1], "DATA", &error) : NULL;
    const DataRequest request = {DATA_TRAIN, settings, .threads = (int)sysconf(_SC_NPROCESSORS_ONLN)};
    parquet_load("load-table", &(Error){0}); /* a file that needs it reports a failure */
    const double start = clock_seconds();
    Table *table = settings ? table_open(&request, &error) : NULL;
    const int status = table ? STATUS_OK : error.status;
    if (table)
        printf("%.4f\n", clock_seconds() - start);
    else
        fprintf(stderr, "%s\n", error.message);
    table_close(table);
    region_free(&region);
    return status;
}
