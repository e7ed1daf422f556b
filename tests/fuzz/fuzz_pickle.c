/* Any text as a pickle: it is refused, or gives values that can be walked and whose text can be read. */
#include <string.h>

#include "data/parse/pickle.h"
#include "tests/fuzz/harness.h"

enum { MOST_VISITS = 1000 }; /* a value may contain itself */

static void visit(const Pickled *value, size_t pickle_length, int *visits)
{
    if (!value || ++*visits > MOST_VISITS)
        return;
    require(value->kind != PICKLED_ATOM || pickled_atom(value));
    require(!value->text || strlen(value->text) <= 2 * pickle_length); /* Latin-1 at most doubles as UTF-8 */
    pickled_get(value, "tz");
    for (int64_t i = 0; i < value->items.count; i++)
        visit(pickled_item(value, i), pickle_length, visits);
    require(!pickled_item(value, value->items.count));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    int visits = 0;
    visit(pickle_parse(&region, harness_text(&region, bytes, length)), length, &visits);
    region_free(&region);
    return 0;
}
