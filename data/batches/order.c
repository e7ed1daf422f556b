/* Shuffles examples a load at a time, and batches sequences of like length together. */
#include "data/batches/order.h"

#include "engine/core/random.h"

enum {
    BLOCKS_WANTED = 512, /* in a load */
    FEWEST_BLOCKS = 32,
    MOST_BLOCKS = 1 << 20, /* in all */
    PLAIN_BLOCK_BYTES = 1 << 20,
    POOLED_BATCHES =
        32, /* sorted by length together: enough to match lengths, few enough to differ by epoch */
    MOST_POOLED = 1 << 20,
    ANCHORS_AT_ONCE = 2048,
};

enum { DRAW_BLOCKS, DRAW_ENTRIES, DRAW_BATCHES };

Blocking blocking_of(const RowLayout *layout, const Pass *pass)
{
    const Examples *examples = layout->examples;
    int64_t first = examples->first_row[pass->split], end = examples->last_row[pass->split] + 1;
    int64_t row_bytes = layout->row_bytes + (int64_t)sizeof(Entry),
            context = examples->before + examples->after;
    int64_t room = max64(1, (pass->shuffle ? pass->shuffle_bytes : PLAIN_BLOCK_BYTES) / row_bytes);
    if (end - first <= room)
        return (Blocking){first, end - first, 1, 1, 1};
    int64_t largest =
        pass->shuffle ? max64(1, room / FEWEST_BLOCKS) : max64(room, layout->plain_bytes / row_bytes);
    int64_t rows = max64(pass->shuffle ? room / BLOCKS_WANTED : room, divide_up(end - first, MOST_BLOCKS));
    rows = max64(rows, min64(context, largest));
    if (layout->chunk > 1)
        rows = max64(rows, min64(round_up(rows, layout->chunk), largest));
    assert(rows > 0);
    first -= first % rows;
    int64_t blocks = divide_up(end - first, rows);
    int64_t loads = divide_up(blocks, pass->shuffle ? max64(1, room / (rows + context)) : 1);
    return (Blocking){first, rows, blocks, divide_up(blocks, loads), loads};
}

static int64_t most_entries(const RowLayout *layout, const Pass *pass, Blocking blocking)
{
    return min64(layout->examples->anchors[pass->split]->count, blocking.stretches * blocking.block_rows);
}

int64_t order_bytes(const RowLayout *layout, const Pass *pass)
{
    Blocking blocking = blocking_of(layout, pass);
    return most_entries(layout, pass, blocking) * (int64_t)sizeof(Entry) +
           blocking.blocks * (int64_t)sizeof(int64_t);
}

static bool find_block_starts(Order *order, Error *error)
{
    const Cells *anchors = order->layout->examples->anchors[order->pass.split];
    const Blocking *blocking = &order->blocking;
    int64_t block = 0, end_row = blocking->first_row + blocking->block_rows, read[ANCHORS_AT_ONCE];
    order->block_starts[0] = 0;
    for (int64_t first = 0; blocking->blocks > 1 && first < anchors->count; first += ANCHORS_AT_ONCE) {
        int64_t count = min64(ANCHORS_AT_ONCE, anchors->count - first);
        if (!cells_read(anchors, first, count, read, error))
            return false;
        for (int64_t i = 0; i < count && anchor_row(read[count - 1]) >= end_row; i++)
            for (; anchor_row(read[i]) >= end_row; end_row += blocking->block_rows)
                order->block_starts[++block] = first + i;
    }
    while (block < blocking->blocks)
        order->block_starts[++block] = anchors->count;
    return true;
}

bool order_start(Order *order, const RowLayout *layout, const Pass *pass, Error *error)
{
    *order = (Order){layout, *pass, blocking_of(layout, pass), .load = -1};
    order->block_starts =
        allocate_large((order->blocking.blocks + 1) * (int64_t)sizeof(int64_t), "shuffling", error);
    if (!order->block_starts)
        return false;
    order->entries = allocate_large(most_entries(layout, pass, order->blocking) * (int64_t)sizeof(Entry),
                                    "shuffling", error);
    return order->entries && find_block_starts(order, error);
}

void order_free(Order *order)
{
    free(order->block_starts);
    free(order->entries);
}

static uint64_t key_for(const Order *order, int purpose, int64_t index)
{
    uint64_t key = random_mix(random_mix(0, order->pass.seed), (uint64_t)order->pass.epoch);
    return random_mix(random_mix(key, (uint64_t)purpose), (uint64_t)index);
}

static int64_t draw_below(uint64_t key, int64_t bound)
{
    return (int64_t)(random_fraction(key) * (double)bound);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

/* A step through the stretch that shares no factor with its length visits each block once. */
static int64_t place_in_stretch(const Order *order, int64_t stretch)
{
    uint64_t key = key_for(order, DRAW_BLOCKS, stretch);
    int64_t loads = order->blocking.loads, step = 1 + draw_below(random_mix(key, 0), loads);
    while (common_divisor(loads, step) != 1)
        step++;
    return (draw_below(key, loads) + order->load * step) % loads;
}

int64_t order_block(const Order *order, int64_t stretch)
{
    int64_t block = stretch * order->blocking.loads +
                    (order->pass.shuffle ? place_in_stretch(order, stretch) : order->load);
    return block < order->blocking.blocks && order->block_starts[block + 1] > order->block_starts[block]
               ? block
               : -1;
}

static int64_t count_load(const Order *order)
{
    int64_t count = 0;
    for (int64_t stretch = 0; stretch < order->blocking.stretches; stretch++) {
        int64_t block = order_block(order, stretch);
        count += block < 0 ? 0 : order->block_starts[block + 1] - order->block_starts[block];
    }
    return count;
}

static bool list_entries(Order *order, Error *error)
{
    const Cells *anchors = order->layout->examples->anchors[order->pass.split];
    Entry *entry = order->entries;
    for (int64_t stretch = 0; stretch < order->blocking.stretches; stretch++) {
        int64_t block = order_block(order, stretch), read[ANCHORS_AT_ONCE];
        if (block < 0)
            continue;
        for (int64_t first = order->block_starts[block], end = order->block_starts[block + 1]; first < end;
             first += ANCHORS_AT_ONCE) {
            int64_t count = min64(ANCHORS_AT_ONCE, end - first);
            if (!cells_read(anchors, first, count, read, error))
                return false;
            for (int64_t i = 0; i < count; i++)
                *entry++ = (Entry){first + i, read[i]};
        }
    }
    return true;
}

/* Of `count` runs of `run` entries each. A few partners are drawn at a time, so that their loads overlap. */
static inline void shuffle(Entry *entries, int64_t count, int64_t run, uint64_t key)
{
    enum { AT_ONCE = 32 };
    for (int64_t last = count - 1; last > 0; last -= AT_ONCE) {
        Entry *partners[AT_ONCE];
        const int64_t drawn = min64(AT_ONCE, last);
        for (int64_t i = 0; i < drawn; i++) {
            partners[i] = entries + draw_below(random_mix(key, (uint64_t)(last - i)), last - i + 1) * run;
            __builtin_prefetch(partners[i]);
        }
        for (int64_t i = 0; i < drawn; i++) {
            Entry *own = entries + (last - i) * run;
            for (int64_t k = 0; k < run; k++) {
                const Entry held = own[k];
                own[k] = partners[i][k];
                partners[i][k] = held;
            }
        }
    }
}

typedef struct {
    int64_t rank; /* by length, and then by shuffled place */
    Entry entry;
} Ranked;

static int compare_ranks(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool sort_pool(const RowLayout *layout, Entry *entries, int64_t count, Ranked *ranked, Error *error)
{
    for (int64_t i = 0; i < count; i++) {
        ranked[i] = (Ranked){i, entries[i]};
        for (int64_t field = 0; field < layout->lengths.count; field++) {
            int32_t length;
            if (!cells_read(layout->lengths.items[field], anchor_row(entries[i].anchor), 1, &length, error))
                return false;
            ranked[i].rank += length * count;
        }
    }
    qsort(ranked, (size_t)count, sizeof *ranked, compare_ranks);
    for (int64_t i = 0; i < count; i++)
        entries[i] = ranked[i].entry;
    return true;
}

/* The entries that finish the last load's batch, or start the next one's, stay as they are. */
static bool bucket_by_length(Order *order, Error *error)
{
    int64_t size = order->pass.batch_size, lead = (size - order->earlier % size) % size;
    int64_t batches = (order->count - lead) / size,
            pooled = min64(batches, min64(POOLED_BATCHES, MOST_POOLED / size));
    if (pooled < 2 || size == 1)
        return true;
    Ranked *ranked = allocate_large(pooled * size * (int64_t)sizeof(Ranked), "sorting by length", error);
    bool sorted = ranked;
    for (int64_t first = 0; sorted && first < batches; first += pooled)
        sorted = sort_pool(order->layout, order->entries + lead + first * size,
                           min64(pooled, batches - first) * size, ranked, error);
    free(ranked);
    shuffle(order->entries + lead, batches, size, key_for(order, DRAW_BATCHES, order->load));
    return sorted;
}

bool order_refill(Order *order, Error *error)
{
    if (order->taken < order->count)
        return true;
    int64_t skipped = size_product(order->pass.first_batch, order->pass.batch_size);
    do {
        order->earlier += order->count;
        order->count = order->taken = 0;
        if (order->load + 1 == order->blocking.loads)
            return true;
        order->load++;
        order->count = count_load(order);
        order->taken = max64(0, skipped - order->earlier);
    } while (order->taken >= order->count);
    if (!list_entries(order, error))
        return false;
    if (!order->pass.shuffle)
        return true;
    shuffle(order->entries, order->count, 1, key_for(order, DRAW_ENTRIES, order->load));
    return order->layout->lengths.count == 0 || bucket_by_length(order, error);
}
