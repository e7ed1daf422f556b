/* Opens, watches and closes an HDF5 file, and the files that it leads to. */
#include <errno.h>
#include <fcntl.h>
#include <lzf.h>
#include <sys/file.h>
#include <unistd.h>

#include "data/sources/hdf5/file.h"
#include "engine/base/isolated.h"

enum { LZF_FILTER = 32000, MOST_HELD_SOURCES = 256 };
#define USUAL_CACHE_BYTES MIB
#define MOST_HELD_BYTES (8 * MIB) /* in the chunk caches of a virtual dataset's sources */

/* h5py's filter. Its third setting is the size of a chunk, which a filter before it may add a little to. */
static size_t unpack_lzf(unsigned flags, size_t setting_count, const unsigned settings[], size_t packed_bytes,
                         size_t *capacity, void **bytes)
{
    size_t room = setting_count >= 3 && settings[2] ? settings[2] : 4 * packed_bytes;
    for (; (flags & H5Z_FLAG_REVERSE) && room > 0 && room <= UINT32_MAX; room *= 2) {
        void *unpacked = H5allocate_memory(room, false);
        if (!unpacked)
            break;
        size_t length = lzf_decompress(*bytes, (unsigned)packed_bytes, unpacked, (unsigned)room);
        bool too_small = length == 0 && errno == E2BIG;
        H5free_memory(length ? *bytes : unpacked);
        if (length) {
            *bytes = unpacked;
            *capacity = room;
        }
        if (!too_small)
            return length;
    }
    return 0;
}

typedef struct {
    bool has_writer, cannot_lock, unknown_version;
} Symptoms;

static herr_t note_symptom(unsigned depth, const H5E_error2_t *entry, void *context)
{
    (void)depth;
    Symptoms *symptoms = context;
    const char *text = entry->desc ? entry->desc : "";
    symptoms->has_writer |= strstr(text, "open for write") != NULL;
    symptoms->cannot_lock |= strstr(text, "unable to lock") != NULL;
    symptoms->unknown_version |= strstr(text, "version") || strstr(text, "unknown datatype class");
    return 0;
}

/* Of the call that has just failed: any other call to HDF5 forgets them. */
static Symptoms last_symptoms(void)
{
    Symptoms symptoms = {0};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note_symptom, &symptoms);
    return symptoms;
}

#define NEWER_FORMAT                                                                                     \
    "in a newer version of the format than the HDF5 library here reads; write it for older readers, as " \
    "h5py "                                                                                              \
    "does with libver='earliest'"

/* The same setting by which HDF5 lets its users read past a lock. */
static bool heeds_locks(void)
{
    const char *setting = getenv("HDF5_USE_FILE_LOCKING");
    return !text_equal(setting, "FALSE") && !text_equal(setting, "0");
}

/* Lustre and some NFS mounts have no flock, and only EWOULDBLOCK tells of a writer. */
static bool has_writer(const char *path)
{
    int file = heeds_locks() ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool locked = file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (file >= 0)
        close(file);
    return locked;
}

/*
 * HDF5 takes any failure of flock for a writer, so the locking is done here. It is turned off in the default
 * properties too, with which HDF5 1.10 opens the sources of a virtual dataset.
 */
static hid_t open_and_lock(const char *path, Symptoms *symptoms, int *cause)
{
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(properties, false, true);
    H5Pset_file_locking(H5P_FILE_ACCESS_DEFAULT, false, true);
    H5Pset_fapl_sec2(properties);
    errno = 0;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, properties);
    *cause = errno;
    *symptoms = last_symptoms();
    int *descriptor;
    if (file >= 0 && heeds_locks() && H5Fget_vfd_handle(file, properties, (void **)&descriptor) >= 0)
        flock(*descriptor, LOCK_SH | LOCK_NB);
    H5Pclose(properties);
    return file;
}

hid_t hdf5_open_path(const char *path, Error *error)
{
    Symptoms symptoms = {.has_writer = has_writer(path)};
    int cause = 0;
    hid_t file = symptoms.has_writer ? H5I_INVALID_HID : open_and_lock(path, &symptoms, &cause);
    if (file >= 0)
        return file;
    errno = cause;
    if (cause == EMFILE || cause == ENFILE || cause == EACCES || cause == ENOENT)
        file_fail(path, error);
    else if (symptoms.cannot_lock)
        error_set(error, STATUS_DATA, "%s: its file system has no locks; unset HDF5_USE_FILE_LOCKING", path);
    else if (symptoms.has_writer)
        error_set(error, STATUS_DATA, "%s: another process has it open for writing; let that finish first",
                  path);
    else
        error_set(error, STATUS_DATA, "%s is %s", path,
                  H5Fis_hdf5(path) <= 0      ? "not an HDF5 file"
                  : symptoms.unknown_version ? "damaged, or " NEWER_FORMAT
                                             : "a damaged or incomplete HDF5 file");
    return file;
}

bool hdf5_wake(Hdf5File *file, Error *error)
{
    static const H5Z_class2_t lzf = {H5Z_CLASS_T_VERS, LZF_FILTER, 0, 1, "lzf", NULL, NULL, unpack_lzf};
    hdf5_enter();
    if (file->file >= 0)
        return true;
    TRY(hdf5_verify(&file->base, error));
    H5Zregister(&lzf);
    file->file = hdf5_open_path(file->path, error);
    return file->file >= 0;
}

void hdf5_rest(SourceFile *self)
{
    Hdf5File *file = (Hdf5File *)self;
    if (file->file < 0)
        return;
    hdf5_enter();
    for (int64_t i = 0; i < file->datasets.count; i++)
        hdf5_close_dataset(file->datasets.items[i]);
    H5Fclose(file->file);
    file->file = H5I_INVALID_HID;
}

const char *hdf5_watch(Hdf5File *file, const char *path)
{
    int32_t code = dictionary_add(&file->watched_paths, slice_of(path));
    if (code == file->watched.count) {
        APPEND(file->region, file->watched, (WatchedFile){region_text(file->region, path)});
        stamp_take(path, &file->watched.items[code].stamp, &(Error){0});
        if (code > 0)
            APPEND(file->region, file->base.linked_files, file->watched.items[code].path);
    }
    return file->watched.items[code].path;
}

bool hdf5_verify(SourceFile *self, Error *error)
{
    const Hdf5File *file = (Hdf5File *)self;
    for (int64_t i = 0; i < file->watched.count; i++)
        TRY(stamp_check(file->watched.items[i].path, &file->watched.items[i].stamp, error));
    return true;
}

/* HDF5 does not tell where it found a file, so this follows the order that H5Lcreate_external documents. */
const char *hdf5_locate(Region *region, const char *parent, const char *name, const char *variable)
{
    TextList places = {0};
    if (*name == '/') {
        APPEND(region, places, name);
        name = strrchr(name, '/') + 1;
    }
    const char *beside = path_folder(region, parent), *stated = getenv(variable);
    char *folders = region_text(region, stated ? stated : "");
    for (const char *folder; (folder = strsep(&folders, ":")) && *folder;) {
        Slice rest = slice_of(folder);
        if (slice_take_prefix(&rest, "${ORIGIN}"))
            folder = region_format(region, "%s.%s", beside, rest.bytes);
        APPEND(region, places, path_within(region, folder, name));
    }
    APPEND(region, places, path_within(region, beside, name));
    APPEND(region, places, name);
    char *real = realpath(parent, NULL);
    APPEND(region, places, path_within(region, path_folder(region, real ? real : parent), name));
    free(real);
    for (int64_t i = 0; i < places.count; i++)
        if (access(places.items[i], F_OK) == 0)
            return places.items[i];
    return NULL;
}

typedef struct {
    Hdf5File *file;
    const char *last_file; /* that an external link led to */
    Label missing_file;
} Traversal;

/* HDF5 calls this at each external link of a chain. */
static herr_t follow_link(const char *parent, const char *group, const char *name, const char *object,
                          unsigned *flags, /* NOLINT: the signature is HDF5's */
                          hid_t properties, void *context)
{
    (void)group, (void)object, (void)flags;
    Traversal *traversal = context;
    Region scratch = {0};
    const char *path = hdf5_locate(&scratch, parent, name, "HDF5_EXT_PREFIX");
    if (path) {
        traversal->last_file = hdf5_watch(traversal->file, path);
        H5Pset_file_locking(properties, false, true);
    } else {
        traversal->missing_file = slice_excerpt(slice_of(name));
    }
    bool follows = path && !has_writer(path);
    region_free(&scratch);
    return follows ? 0 : -1;
}

static hid_t new_access_properties(Traversal *traversal)
{
    hid_t properties = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(properties, follow_link, traversal);
    return properties;
}

/* From superblock 2 on, headers have checksums: a version that passes them and is unknown is no damage. */
static const char *explain(const Traversal *traversal, hid_t parent, Symptoms symptoms)
{
    Region *region = traversal->file->region;
    if (*traversal->missing_file.text)
        return region_format(region, "it links to %s, which is missing", traversal->missing_file.text);
    Error error;
    hid_t linked = traversal->last_file ? hdf5_open_path(traversal->last_file, &error) : 0;
    if (linked < 0)
        return region_format(region, "it links to a file that cannot be opened: %s", error.message);
    H5F_info2_t about = {0};
    H5Fget_info2(linked ? linked : parent, &about);
    if (linked)
        H5Fclose(linked);
    if (symptoms.unknown_version)
        return about.super.version >= 2 ? "it is " NEWER_FORMAT : "it is damaged, or " NEWER_FORMAT;
    return linked
               ? region_format(region, "what it links to in %s is missing or damaged", traversal->last_file)
               : "it is damaged, or a link that leads nowhere";
}

hid_t hdf5_open_object(Hdf5File *file, hid_t parent, const char *path, const char **why)
{
    if (file->is_isolated) /* a sound file may have any number of objects, so each has its own allowance */
        isolated_allow(min64(file->watched.items[0].stamp.bytes, 64 * MIB));
    Traversal traversal = {file};
    hid_t properties = new_access_properties(&traversal), object = H5Oopen(parent, path, properties);
    Symptoms symptoms = last_symptoms();
    if (object < 0 && why) {
        bool is_absent = !traversal.last_file && !*traversal.missing_file.text && !symptoms.unknown_version &&
                         H5Lexists(parent, path, properties) <= 0;
        *why = is_absent ? NULL : explain(&traversal, parent, symptoms);
    }
    H5Pclose(properties);
    return object;
}

static hid_t open_dataset(Hdf5File *file, hid_t parent, const char *path, const Hdf5Dataset *dataset)
{
    Traversal traversal = {file};
    hid_t properties = new_access_properties(&traversal);
    if (dataset->band.bytes > 0)
        H5Pset_chunk_cache(properties, (size_t)dataset->band.slots,
                           (size_t)max64(dataset->band.bytes, USUAL_CACHE_BYTES), 0);
    if (dataset->raw_files_beside)
        H5Pset_efile_prefix(properties, "${ORIGIN}");
    hid_t id = H5Dopen2(parent, path, properties);
    H5Pclose(properties);
    return max64(id, 0);
}

void hdf5_close_dataset(Hdf5Dataset *dataset)
{
    if (dataset->id)
        H5Dclose(dataset->id);
    for (int64_t i = 0; i < dataset->sources.count; i++) {
        if (dataset->sources.items[i].held)
            H5Dclose(dataset->sources.items[i].held);
        dataset->sources.items[i].held = 0;
    }
    dataset->id = dataset->held_sources = dataset->slab_count = 0;
    buffer_free(&dataset->slab);
}

static bool is_needed(const VirtualSource *source, int64_t first, int64_t count)
{
    return !source->held && source->first < first + count && source->end > first;
}

/*
 * HDF5 reads zeros in place of a source that it fails to open, for whatever reason. It cannot fail with one
 * that is open already.
 */
static bool hold_sources(Hdf5File *file, Hdf5Dataset *dataset, int64_t first, int64_t count, Error *error)
{
    for (int64_t i = 0; i < dataset->sources.count; i++) {
        VirtualSource *source = &dataset->sources.items[i];
        if (!is_needed(source, first, count))
            continue;
        hid_t parent = hdf5_open_path(source->file, error);
        if (parent < 0)
            return false;
        source->held = open_dataset(file, parent, source->dataset, dataset);
        H5Fclose(parent);
        dataset->held_sources++;
        if (!source->held)
            return fail(error, STATUS_DATA, "%s:%s cannot be opened", source->file, source->dataset);
    }
    return true;
}

bool hdf5_open_rows(Hdf5File *file, Hdf5Dataset *dataset, int64_t first, int64_t count, Error *error)
{
    TRY(hdf5_wake(file, error));
    /* Only closing a virtual dataset closes its sources, each of which takes a descriptor and a cache. */
    bool is_full =
        dataset->held_sources >= MOST_HELD_SOURCES ||
        dataset->held_sources * max64(dataset->band.bytes, dataset->band.bytes ? USUAL_CACHE_BYTES : 0) >=
            MOST_HELD_BYTES;
    for (int64_t i = 0; is_full && dataset->id && i < dataset->sources.count; i++)
        if (is_needed(&dataset->sources.items[i], first, count))
            hdf5_close_dataset(dataset);
    TRY(hold_sources(file, dataset, first, count, error));
    if (!dataset->id)
        dataset->id = open_dataset(file, file->file, dataset->path, dataset);
    return dataset->id || (hdf5_verify(&file->base, error) &&
                           fail(error, STATUS_DATA, "%s:%s cannot be opened", file->path, dataset->path));
}
