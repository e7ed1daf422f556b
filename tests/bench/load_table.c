/* load-table DATA: loads a `data` section's table, infers its types and checks its cells, but fits no
 * encoder. */
#include <stdio.h>
#include <unistd.h>

#include "engine/config/config.h"
#include "engine/core/dataset.h"

int main(int count, char **arguments)
{
    Region region = {0};
    Error error = {STATUS_USAGE, "usage: load-table '{train: FILE, target: COLUMN}'"};
    const Tree *settings = count == 2 ? config_parse_text(&region, arguments[1], "DATA", &error) : NULL;
    const DataRequest request = {DATA_TRAIN, settings, .threads = (int)sysconf(_SC_NPROCESSORS_ONLN)};
    Table *table = settings ? table_open(&request, &error) : NULL;
    const int status = table ? STATUS_OK : error.status;
    if (!table)
        fprintf(stderr, "%s\n", error.message);
    table_close(table);
    region_free(&region);
    return status;
}
