/* A table of target totals by key, and its text. */
#include "data/encoders/totals.h"

#include <errno.h>
#include <math.h>

#include "engine/base/quantiles.h"
#include "engine/base/text.h"

static int64_t entry_bytes(const Totals *totals)
{
    return (1 + totals->values) * (int64_t)sizeof(double);
}

int64_t totals_key(const Totals *totals, int32_t entry)
{
    int64_t key;
    memcpy(&key, dictionary_text(&totals->keys, entry).bytes, sizeof key);
    return key;
}

int32_t totals_find(const Totals *totals, int64_t key)
{
    return dictionary_find(&totals->keys, (Slice){(const char *)&key, sizeof key});
}

double *totals_include(Totals *totals, int64_t key)
{
    const int32_t known = totals->keys.count;
    const int32_t entry = dictionary_add(&totals->keys, (Slice){(const char *)&key, sizeof key});
    if (entry == known)
        memset(buffer_extend(&totals->entries, entry_bytes(totals)), 0, (size_t)entry_bytes(totals));
    return totals_entry(totals, entry);
}

void totals_keep_commonest(Totals *totals, int64_t limit)
{
    const int32_t count = totals->keys.count;
    if (count <= limit)
        return;
    double *counts = allocate((size_t)count * sizeof *counts);
    for (int32_t i = 0; i < count; i++)
        counts[i] = *totals_entry(totals, i);
    numbers_sort(counts, count);
    const double too_rare = counts[count - limit - 1];
    free(counts);
    Totals kept = {totals->values};
    for (int32_t i = 0; i < count; i++)
        if (*totals_entry(totals, i) > too_rare)
            memcpy(totals_include(&kept, totals_key(totals, i)), totals_entry(totals, i),
                   (size_t)entry_bytes(totals));
    totals_free(totals);
    *totals = kept;
}

const char *totals_write(Region *region, const Totals *totals)
{
    Text text = {0};
    for (int32_t i = 0; i < totals->keys.count; i++) {
        const double *entry = totals_entry(totals, i);
        text_format(&text, "%s%" PRId64, i ? " " : "", totals_key(totals, i));
        for (int64_t k = 0; k <= totals->values; k++)
            text_format(&text, " %.12g", entry[k]);
    }
    const char *written = region_text(region, text_string(&text));
    text_free(&text);
    return written;
}

static bool read_integer(const char **text, int64_t *value)
{
    const char *start = *text;
    errno = 0;
    *value = strtoll(start, (char **)text, 10);
    return *text > start && errno == 0;
}

static bool read_total(const char **text, double *value)
{
    const char *start = *text;
    *value = strtod(start, (char **)text);
    return *text > start && fabs(*value) < 1e18;
}

bool totals_read(const char *text, Totals *totals)
{
    while (*text) {
        int64_t key;
        TRY(read_integer(&text, &key));
        double *entry = totals_include(totals, key);
        for (int64_t k = 0; k <= totals->values; k++)
            TRY(read_total(&text, &entry[k]));
        TRY(entry[0] > 0);
    }
    return true;
}

void totals_free(Totals *totals)
{
    dictionary_free(&totals->keys);
    buffer_free(&totals->entries);
}
