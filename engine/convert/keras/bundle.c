/*
 * Walks variables.index, a sorted table in LevelDB's format, and verifies each tensor that is read. LevelDB's
 * own library offers C no way to read a table without its database.
 */
#include "engine/convert/keras/bundle.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/convert/keras/tensorflow.pb-c.h"
#include "engine/store/checksum.h"

enum { FOOTER_BYTES = 48, CHECKSUM_BYTES = 4, MAX_KEY_BYTES = 1024, MAX_ITEMS = 100000 };
enum { TENSOR_FLOAT = 1, TENSOR_STRING = 7 };
#define MAX_DESCRIPTION_BYTES (64 * MIB)

static const char INDEX[] = "variables/variables.index";
static const uint8_t MAGIC[] = {0x57, 0xfb, 0x80, 0x8b, 0x24, 0x75, 0x47, 0xdb};

typedef struct BundleItem {
    const char *key;
    const Tensorflow__BundleEntry *entry;
} BundleItem;

/* The rest of a block of the table, and the pair of key and value that was taken from it last. */
typedef struct {
    Bytes rest, value;
    char key[MAX_KEY_BYTES + 1];
    int64_t key_bytes;
} TableBlock;

static bool fail_damaged(const Bundle *bundle, const char *name, const char *fault, Error *error)
{
    return fail(error, STATUS_DATA, "%s is damaged: its %s %s", bundle->folder, name, fault);
}

static const char *path_of(const Bundle *bundle, const char *name)
{
    return region_format(bundle->region, "%s/%s", bundle->folder, name);
}

static bool measure_file(const Bundle *bundle, const char *name, int64_t *bytes, Error *error)
{
    struct stat status;
    if (stat(path_of(bundle, name), &status) != 0)
        return fail(error, STATUS_DATA, "%s is no whole SavedModel: cannot read its %s: %s", bundle->folder,
                    name, strerror(errno));
    *bytes = status.st_size;
    return S_ISREG(status.st_mode) || fail_damaged(bundle, name, "is not a file", error);
}

static bool read_range(const Bundle *bundle, const char *name, int64_t offset, int64_t count, void *out,
                       Error *error)
{
    const int descriptor = open(path_of(bundle, name), O_RDONLY | O_CLOEXEC);
    int64_t done = 0, read = descriptor < 0 ? -1 : 1;
    while (done < count && read > 0) {
        read = pread(descriptor, (char *)out + done, (size_t)(count - done), offset + done);
        done += read;
    }
    if (read <= 0)
        error_set(error, STATUS_DATA, "cannot read %s: %s", path_of(bundle, name),
                  read < 0 ? strerror(errno) : "it is cut short");
    if (descriptor >= 0)
        close(descriptor);
    return read > 0;
}

static bool read_description(const Bundle *bundle, const char *name, int64_t offset, int64_t count,
                             Bytes *bytes, Error *error)
{
    if (count > MAX_DESCRIPTION_BYTES)
        return fail(error, STATUS_DATA, "%s describes its model in %s, past the limit of %s",
                    path_of(bundle, name), format_bytes(count).text,
                    format_bytes(MAX_DESCRIPTION_BYTES).text);
    uint8_t *start = region_allocate(bundle->region, (size_t)count);
    *bytes = (Bytes){start, count};
    return read_range(bundle, name, offset, count, start, error);
}

bool bundle_read_file(const Bundle *bundle, const char *name, Bytes *bytes, Error *error)
{
    int64_t count;
    TRY(measure_file(bundle, name, &count, error));
    return read_description(bundle, name, 0, count, bytes, error);
}

static void *allocate_in(void *region, size_t bytes)
{
    return region_allocate(region, bytes);
}

static void leave_to_region(void *region __attribute__((unused)), void *block __attribute__((unused)))
{
}

void *bundle_unpack(const Bundle *bundle, const ProtobufCMessageDescriptor *type, Bytes bytes)
{
    ProtobufCAllocator allocator = {allocate_in, leave_to_region, bundle->region};
    return protobuf_c_message_unpack(type, &allocator, (size_t)bytes.count, bytes.start);
}

static bool take_bytes(Bytes *from, int64_t count, Bytes *taken)
{
    if (count < 0 || count > from->count)
        return false;
    *taken = (Bytes){from->start, count};
    *from = (Bytes){from->start + count, from->count - count};
    return true;
}

/* Seven bits a byte, the lowest first. No size needs more than eight bytes. */
static bool take_size(Bytes *from, int64_t *size)
{
    Bytes byte;
    *size = 0;
    for (int shift = 0; shift < 56 && take_bytes(from, 1, &byte); shift += 7) {
        *size |= (int64_t)(*byte.start & 0x7f) << shift;
        if (*byte.start < 0x80)
            return true;
    }
    return false;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static bool has_checksum(const void *bytes, int64_t count, uint32_t checksum)
{
    return masked_crc32c(bytes, (size_t)count) == checksum;
}

/*
 * Takes the next block from `unread`, which is what is left of `table`, at the offset and size that `handle`
 * starts with. A block holds its pairs, a list of shortcuts to them, their count, a byte that says that it is
 * not compressed, and a checksum.
 */
static bool take_block(Bytes table, Bytes *unread, Bytes *handle, TableBlock *block)
{
    int64_t offset, size;
    Bytes gap, stored;
    TRY(take_size(handle, &offset) && take_size(handle, &size) && size >= 4);
    TRY(take_bytes(unread, offset - (unread->start - table.start), &gap));
    TRY(take_bytes(unread, size + 1 + CHECKSUM_BYTES, &stored));
    TRY(has_checksum(stored.start, size + 1, word_at(stored.start + size + 1)) && stored.start[size] == 0);
    block->key_bytes = 0;
    return take_bytes(&stored, size - 4 - 4 * (int64_t)word_at(stored.start + size - 4), &block->rest);
}

/* A key is stored as what it adds to the start of the key before. */
static bool take_pair(TableBlock *block)
{
    int64_t kept, added, value_bytes;
    Bytes ending;
    TRY(take_size(&block->rest, &kept) && take_size(&block->rest, &added));
    TRY(take_size(&block->rest, &value_bytes));
    TRY(kept <= block->key_bytes && kept + added <= MAX_KEY_BYTES);
    TRY(take_bytes(&block->rest, added, &ending));
    memcpy(block->key + kept, ending.start, (size_t)added);
    block->key_bytes = kept + added;
    block->key[block->key_bytes] = '\0';
    return take_bytes(&block->rest, value_bytes, &block->value);
}

static bool add_pair(Bundle *bundle, const TableBlock *block)
{
    if (block->key_bytes == 0) {
        const Tensorflow__BundleHeader *header =
            bundle_unpack(bundle, &tensorflow__bundle_header__descriptor, block->value);
        bundle->shards = header && !header->big_endian ? header->shards : 0;
        return true;
    }
    const BundleItem item = {region_text(bundle->region, block->key),
                             bundle_unpack(bundle, &tensorflow__bundle_entry__descriptor, block->value)};
    APPEND(bundle->region, bundle->items, item);
    return item.entry && bundle->items.count <= MAX_ITEMS;
}

/* The footer has the handles of a block that is not used and of the contents, which has those of the rest. */
static bool read_table(Bundle *bundle, Bytes file)
{
    Bytes footer = file, table;
    TRY(take_bytes(&footer, file.count - FOOTER_BYTES, &table));
    TRY(memcmp(footer.start + FOOTER_BYTES - sizeof MAGIC, MAGIC, sizeof MAGIC) == 0);
    TableBlock contents, block;
    Bytes unread = table;
    TRY(take_block(table, &unread, &footer, &block));
    TRY(take_block(table, &unread, &footer, &contents));
    for (unread = table; contents.rest.count > 0;) {
        TRY(take_pair(&contents));
        TRY(take_block(table, &unread, &contents.value, &block));
        while (block.rest.count > 0)
            TRY(take_pair(&block) && add_pair(bundle, &block));
    }
    return bundle->shards > 0 && bundle->shards <= MAX_ITEMS;
}

static const char *shard_name(const Bundle *bundle, int shard)
{
    return region_format(bundle->region, "variables/variables.data-%05d-of-%05d", shard, bundle->shards);
}

static bool check_shards(Bundle *bundle, Error *error)
{
    int64_t *sizes = NEW_ARRAY(bundle->region, int64_t, bundle->shards);
    for (int shard = 0; shard < bundle->shards; shard++) {
        TRY(measure_file(bundle, shard_name(bundle, shard), &sizes[shard], error));
        bundle->bytes += sizes[shard];
    }
    for (int64_t i = 0; i < bundle->items.count; i++) {
        const Tensorflow__BundleEntry *entry = bundle->items.items[i].entry;
        if (entry->shard < 0 || entry->shard >= bundle->shards || entry->offset < 0 || entry->size < 0)
            return fail_damaged(bundle, INDEX, "puts a tensor where none can be", error);
        if (entry->size > sizes[entry->shard] - entry->offset)
            return fail_damaged(bundle, shard_name(bundle, entry->shard), "is cut short", error);
    }
    return true;
}

bool bundle_open(Bundle *bundle, Region *region, const char *folder, Error *error)
{
    *bundle = (Bundle){region, folder};
    Bytes index;
    TRY(bundle_read_file(bundle, INDEX, &index, error));
    if (!read_table(bundle, index))
        return fail_damaged(bundle, INDEX, "cannot be read, or fails its checksum", error);
    return check_shards(bundle, error);
}

static const Tensorflow__BundleEntry *find_entry(const Bundle *bundle, const char *key, int type,
                                                 Error *error)
{
    for (int64_t i = 0; i < bundle->items.count; i++)
        if (text_equal(bundle->items.items[i].key, key) && bundle->items.items[i].entry->type == type)
            return bundle->items.items[i].entry;
    error_set(error, STATUS_DATA, "%s has no %s tensor '%.200s'", bundle->folder,
              type == TENSOR_FLOAT ? "float32" : "string", key);
    return NULL;
}

static bool has_shape(const Tensorflow__BundleEntry *entry, Shape shape)
{
    bool same = (entry->shape ? entry->shape->n_axes : 0) == (size_t)shape.rank;
    for (int axis = 0; same && entry->shape && axis < shape.rank; axis++)
        same = entry->shape->axes[axis]->size == shape.sizes[axis];
    return same && entry->size == size_product(shape_count(shape), sizeof(float));
}

bool bundle_read_floats(const Bundle *bundle, const char *key, Shape shape, void *out, Error *error)
{
    const Tensorflow__BundleEntry *entry = find_entry(bundle, key, TENSOR_FLOAT, error);
    TRY(entry);
    if (!has_shape(entry, shape))
        return fail(error, STATUS_DATA, "%s: the tensor '%.200s' is not one whole array of shape %s",
                    bundle->folder, key, format_shape(shape).text);
    if (!out)
        return true;
    const char *shard = shard_name(bundle, entry->shard);
    TRY(read_range(bundle, shard, entry->offset, entry->size, out, error));
    return has_checksum(out, entry->size, entry->checksum) ||
           fail_damaged(bundle, shard, "fails its checksum", error);
}

/* It is stored as its length, a checksum of that, and its bytes. The entry's checksum has the length as a
 * word. */
bool bundle_read_string(const Bundle *bundle, const char *key, Bytes *string, Error *error)
{
    const Tensorflow__BundleEntry *entry = find_entry(bundle, key, TENSOR_STRING, error);
    TRY(entry);
    const char *shard = shard_name(bundle, entry->shard);
    Bytes stored;
    int64_t length;
    TRY(read_description(bundle, shard, entry->offset, entry->size, &stored, error));
    if (!take_size(&stored, &length) || stored.count != CHECKSUM_BYTES + length)
        return fail_damaged(bundle, shard, "has a string of another length than its index says", error);
    const uint32_t word = htole32((uint32_t)length);
    Text covered = {0};
    text_append_bytes(&covered, (const char *)&word, sizeof word);
    text_append_bytes(&covered, (const char *)stored.start, (size_t)stored.count);
    const bool whole = has_checksum(covered.bytes, (int64_t)covered.length, entry->checksum);
    text_free(&covered);
    *string = (Bytes){stored.start + CHECKSUM_BYTES, length};
    return whole || fail_damaged(bundle, shard, "fails its checksum", error);
}
