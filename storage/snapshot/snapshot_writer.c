#include "storage/snapshot/snapshot_writer.h"

#include "base/allowance.h"
#include "base/memory.h"
#include "storage/snapshot/fault_guard_internal.h"

#include <errno.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

/* Address space past the end of the file, for one transaction to grow into. */
#define MAP_HEADROOM (128 * MIB)
#define LEAST_MAP_HEADROOM (8 * MIB)

enum {
    /* From this patch on, LMDB 0.9 is a preview of 1.0 and has its file format. */
    FIRST_PREVIEW_PATCH = 90,
    /* The headers of pages and the leaves that point to them add less than one part in this many. */
    OVERHEAD_DIVISOR = 64,
};

enum status snapshot_writer_check_library(struct error *error)
{
    int major, minor, patch;
    mdb_version(&major, &minor, &patch);
    if (major == MDB_VERSION_MAJOR && minor == MDB_VERSION_MINOR && patch < FIRST_PREVIEW_PATCH)
        return STATUS_OK;
    return error_set(error, STATUS_INVALID,
                     "the LMDB library is version %d.%d.%d, which has another file format. Venn needs an "
                     "LMDB 0.9 before 0.9.%d, such as 0.9.33",
                     major, minor, patch, FIRST_PREVIEW_PATCH);
}

uint64_t snapshot_writer_space_for(uint64_t size, uint64_t count)
{
    return size + size / OVERHEAD_DIVISOR + count * (uint64_t)MIN(getpagesize(), LMDB_LARGEST_PAGE);
}

static uint64_t map_headroom(void)
{
    return MIN(MAP_HEADROOM, MAX(allowance_for_file_map() / 32, LEAST_MAP_HEADROOM));
}

bool snapshot_writer_can_map(uint64_t file_size)
{
    return file_size + map_headroom() <= allowance_for_file_map();
}

/* Ends each run of calls into LMDB, which began by entering the fault guard. */
static enum status outcome(const struct snapshot_writer *writer, int code, struct error *error)
{
    fault_guard_leave();
    if (code == MDB_SUCCESS)
        return STATUS_OK;
    if (code < 0)
        return error_set(error, STATUS_IO, "cannot write %s: %s", writer->path, mdb_strerror(code));
    /* LMDB reports the short write that a full disk causes as EIO. */
    uint64_t available;
    if (code == EIO && folder_space(writer->folder, &available, error) == STATUS_OK &&
        available < SNAPSHOT_TRANSACTION_SIZE)
        code = ENOSPC;
    return error_system(error, code, "cannot write %s", writer->path);
}

enum status snapshot_writer_open(struct snapshot_writer *writer, const struct folder *folder,
                                 const char *name, struct error *error)
{
    *writer = (struct snapshot_writer){.folder = folder, .path = folder_path(folder, name)};
    enum status status = snapshot_writer_check_library(error);
    if (status != STATUS_OK)
        return status;
    fault_guard_enter(writer->path);
    MDB_stat facts = {0};
    int code = mdb_env_create(&writer->environment);
    /* Without a size of ours LMDB would believe the one in the file. It raises this to what is in use. */
    if (code == MDB_SUCCESS)
        code = mdb_env_set_mapsize(writer->environment, map_headroom());
    /* The directory's lock keeps other writers out, and readers do not use LMDB. */
    if (code == MDB_SUCCESS)
        code = mdb_env_open(writer->environment, writer->path, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NORDAHEAD,
                            S_IRUSR | S_IWUSR);
    if (code == MDB_SUCCESS)
        code = mdb_env_stat(writer->environment, &facts);
    writer->piece_size = facts.ms_psize - LMDB_PAGE_HEADER_SIZE;
    return outcome(writer, code, error);
}

void snapshot_writer_close(struct snapshot_writer *writer)
{
    if (writer->transaction)
        mdb_txn_abort(writer->transaction);
    if (writer->environment)
        mdb_env_close(writer->environment);
    memory_free(writer->path);
    *writer = (struct snapshot_writer){0};
}

static int begin(struct snapshot_writer *writer)
{
    MDB_envinfo facts;
    int code = mdb_env_info(writer->environment, &facts);
    if (code != MDB_SUCCESS)
        return code;
    uint64_t file_size = (facts.me_last_pgno + 1) * (writer->piece_size + LMDB_PAGE_HEADER_SIZE);
    /* Mapping it anew also drops the pages that the last transaction read, which count as resident memory. */
    code = mdb_env_set_mapsize(writer->environment, file_size + map_headroom());
    if (code == MDB_SUCCESS)
        code = mdb_txn_begin(writer->environment, NULL, 0, &writer->transaction);
    return code == MDB_SUCCESS ? mdb_dbi_open(writer->transaction, NULL, 0, &writer->database) : code;
}

/* Makes sure of a transaction for one more piece. */
static enum status admit_piece(struct snapshot_writer *writer, struct blob_key key, struct error *error)
{
    enum status status = STATUS_OK;
    if (key.kind != BLOB_MANIFEST && writer->pieces * writer->piece_size >= SNAPSHOT_TRANSACTION_SIZE)
        status = snapshot_writer_commit(writer, error);
    if (status == STATUS_OK && !writer->transaction) {
        fault_guard_enter(writer->path);
        status = outcome(writer, begin(writer), error);
    }
    writer->pieces++;
    return status;
}

static int put_piece(struct snapshot_writer *writer, struct blob_key key, uint32_t piece, struct slice bytes)
{
    uint8_t key_bytes[PIECE_KEY_SIZE];
    piece_key_encode(key, piece, key_bytes);
    MDB_val piece_key = {sizeof key_bytes, key_bytes};
    MDB_val value = {writer->piece_size, NULL};
    /* Appending fills the leaves. It is refused, harmlessly, for a key that is not the last. */
    int code = mdb_put(writer->transaction, writer->database, &piece_key, &value, MDB_RESERVE | MDB_APPEND);
    if (code == MDB_KEYEXIST)
        code =
            mdb_put(writer->transaction, writer->database, &piece_key, &value, MDB_RESERVE | MDB_NOOVERWRITE);
    if (code == MDB_SUCCESS)
        memset(slice_copy(value.mv_data, bytes), 0, writer->piece_size - bytes.size);
    return code;
}

enum status snapshot_writer_put(struct snapshot_writer *writer, const struct blob *blob, struct error *error)
{
    uint32_t piece = 0;
    for (size_t done = 0; done < blob->whole.size; done += writer->piece_size) {
        struct slice bytes =
            slice_of(blob->whole.data + done, MIN(writer->piece_size, blob->whole.size - done));
        enum status status = admit_piece(writer, blob->key, error);
        if (status != STATUS_OK)
            return status;
        fault_guard_enter(writer->path);
        status = outcome(writer, put_piece(writer, blob->key, piece++, bytes), error);
        if (status != STATUS_OK)
            return status;
    }
    return STATUS_OK;
}

enum status snapshot_writer_delete(struct snapshot_writer *writer, const struct stored_blob *blob,
                                   struct error *error)
{
    for (uint32_t piece = blob->piece_count; piece-- > 0;) {
        uint8_t key_bytes[PIECE_KEY_SIZE];
        piece_key_encode(blob->key, piece, key_bytes);
        enum status status = admit_piece(writer, blob->key, error);
        if (status != STATUS_OK)
            return status;
        fault_guard_enter(writer->path);
        int code =
            mdb_del(writer->transaction, writer->database, &(MDB_val){sizeof key_bytes, key_bytes}, NULL);
        status = outcome(writer, code, error);
        if (status != STATUS_OK)
            return status;
    }
    return STATUS_OK;
}

enum status snapshot_writer_commit(struct snapshot_writer *writer, struct error *error)
{
    MDB_txn *transaction = writer->transaction;
    if (!transaction)
        return STATUS_OK;
    writer->transaction = NULL;
    writer->pieces = 0;
    fault_guard_enter(writer->path);
    enum status status = outcome(writer, mdb_txn_commit(transaction), error);
    return status == STATUS_OK && writer->tree ? checked_tree_follow(writer->tree, error) : status;
}
