#include "tools/common/source/redis_load.h"

#include "engine/persistence/loading.h"
#include "tools/common/cli.h"
#include "tools/common/digest.h"
#include "tools/common/source/aof_replay_internal.h"
#include "tools/common/source/rdb_load_internal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum {
    END_MARK_SIZE = 40
};

struct load {
    struct redis_files *files;
    struct redis_load_options options;
    struct redis_load_stats *stats;
    struct transaction *transaction;
    struct unsupported unsupported;
    struct aof_replay replay;
};

/* What one file turned out to be. */
struct reading {
    const struct redis_file *file;
    bool has_rdb;
    struct rdb_end rdb_end;
    struct aof_reader commands;
};

static enum status take_fragment(struct load *load, struct error *error)
{
    const char *manifest = load->files->fragment_of;
    load->stats->was_fragment = true;
    if (load->options.salvages)
        return STATUS_OK;
    return error_set(
        error, STATUS_INVALID,
        "it is only one part of an append-only file, and lacks the writes that are in the others. "
        "Name %s%s instead. If the others are lost, `venn-backup salvage` takes this part alone",
        manifest ? "the manifest " : "their directory (appendonlydir) or its manifest",
        manifest ? manifest : "");
}

/* `redis-cli --rdb -` cannot take back the random hex digits with which a server ends its transfer. */
static bool is_end_mark(const struct reading *reading)
{
    struct slice rest = buffer_slice(&reading->commands.window);
    size_t digits = 0;
    while (digits < rest.size && isxdigit(rest.data[digits]))
        digits++;
    if (digits < rest.size)
        return false;
    for (int byte; digits <= END_MARK_SIZE && (byte = getc(reading->file->stream)) != EOF; digits++)
        if (!isxdigit(byte))
            return false;
    return digits == END_MARK_SIZE;
}

/* For a file without one whole command. `status` is what looking for one gave. */
static enum status judge_without_commands(struct load *load, struct reading *reading, enum status status,
                                          struct error *error)
{
    const char *path = reading->file->path;
    enum rdb_role role = reading->rdb_end.role;
    bool is_listed = load->files->manifest != NULL, named_rdb = redis_file_is_named(path, "*.rdb");
    if (!reading->has_rdb) {
        bool may_be_aof = !named_rdb && (is_listed || redis_file_is_named(path, "*.aof"));
        if (may_be_aof)
            return status;
        struct error cause = *error;
        return error_set(error, STATUS_DAMAGED, "this is not an RDB file, nor an append-only file: %s",
                         status == STATUS_OK ? "it is empty, or ends before its first command does"
                                             : cause.text);
    }
    if (role == RDB_SNAPSHOT && (status != STATUS_OK || reading->commands.torn)) {
        if (status != STATUS_OK && is_end_mark(reading))
            return STATUS_OK;
        return error_set(
            error, STATUS_DAMAGED,
            "at offset %" PRIu64 ": the RDB data ends there, and what follows is not the commands of an "
            "append-only file. If it is only padding, `head -c %" PRIu64 "` copies the file without it",
            reading->rdb_end.offset, reading->rdb_end.offset);
    }
    bool is_base = role == RDB_AOF_BASE || (role == RDB_AOF_PREAMBLE && named_rdb);
    bool goes_on = reading->commands.torn && !reading->commands.only_zeros;
    return status == STATUS_OK && is_base && !is_listed && !goes_on ? take_fragment(load, error) : status;
}

static enum status judge_tail(struct load *load, const struct reading *reading, struct error *error)
{
    const struct aof_reader *commands = &reading->commands;
    if (reading->file != &load->files->parts[load->files->count - 1])
        return error_set(error, STATUS_DAMAGED,
                         "at offset %" PRIu64 ": it ends with %s, although other files follow it",
                         commands->torn_offset, commands->torn);
    load->stats->was_torn = true;
    progress_clear(load->options.progress);
    cli_note("warning: %s has a torn tail, as a crash leaves it: %s at offset %" PRIu64 ". Its last %" PRIu64
             " bytes are left out",
             reading->file->path, commands->torn, commands->torn_offset,
             commands->end_offset - commands->torn_offset);
    return STATUS_OK;
}

/* Reads the RDB data that the file starts with, if any, and opens the commands after it. */
static enum status read_start(struct load *load, struct reading *reading, struct error *error)
{
    const struct redis_file *file = reading->file;
    int first = ungetc(getc(file->stream), file->stream);
    reading->has_rdb = file == load->files->parts && (first == 'R' || first == 'V');
    struct rdb_reader *reader = rdb_reader_create(file->stream, load->transaction->space);
    enum status status = STATUS_OK;
    if (reading->has_rdb)
        status = rdb_load(reader, file->size == AOF_SIZE_OF_PIPE ? 0 : file->size, load->transaction,
                          &load->unsupported, error);
    load->stats->stopped_in_rdb = status != STATUS_OK;
    reading->rdb_end = rdb_reader_end(reader);
    aof_reader_open(&reading->commands, file->stream, file->size, reading->rdb_end.offset,
                    reading->rdb_end.unread);
    rdb_reader_destroy(reader);
    return status;
}

static enum status load_part(struct load *load, const struct redis_file *file, struct error *error)
{
    /* A pipe can be read once, and cannot seek. */
    if (load->files->was_read && fseek(file->stream, 0, SEEK_SET) != 0)
        return error_system(error, errno, "cannot read it again");
    struct reading reading = {.file = file};
    enum status status = read_start(load, &reading, error);
    if (status == STATUS_OK) {
        status = aof_replay_file(&load->replay, &reading.commands, file->path, error);
        if (reading.commands.requests == 0 && status != STATUS_IO)
            status = judge_without_commands(load, &reading, status, error);
    }
    if (status == STATUS_OK && reading.commands.torn)
        status = judge_tail(load, &reading, error);
    load->files->is_aof |=
        !reading.has_rdb || reading.commands.requests > 0 || reading.rdb_end.role != RDB_SNAPSHOT;
    aof_reader_close(&reading.commands);
    return status;
}

static enum status load_parts(struct load *load, struct error *error)
{
    const struct redis_files *files = load->files;
    size_t found = 0;
    while (found < files->count && files->parts[found].stream)
        found++;
    for (size_t i = 0; i < found && (found == files->count || load->options.salvages); i++) {
        enum status status = files->is_fragment ? take_fragment(load, error) : STATUS_OK;
        if (status == STATUS_OK)
            status = load_part(load, &files->parts[i], error);
        if (status != STATUS_OK)
            return error_wrap(error, status, "%s", files->parts[i].path);
    }
    if (found < files->count)
        return error_set(error, STATUS_DAMAGED, "%s is missing, and the manifest lists it",
                         files->parts[found].path);
    return STATUS_OK;
}

static enum status load_with(struct redis_files *files, struct engine *engine,
                             struct redis_load_options options, enum unsupported_policy policy,
                             struct redis_load_stats *stats, struct error *error)
{
    *stats = (struct redis_load_stats){0};
    struct load load = {files, options, stats, transaction_create(engine),
                        .unsupported = {policy, .progress = options.progress}};
    aof_replay_open(&load.replay, load.transaction, &load.unsupported);
    enum status status = load_parts(&load, error);
    files->was_read = true;
    files->is_aof |= files->manifest != NULL;
    aof_replay_close(&load.replay);
    transaction_destroy(load.transaction);
    if (status == STATUS_OK || options.salvages) {
        enum status verdict = unsupported_finish(&load.unsupported, engine, error);
        if (verdict != STATUS_OK)
            status = error_wrap(error, verdict, "%s", files->manifest ? files->manifest : files->parts->path);
    }
    stats->skipped = load.unsupported.count;
    return status;
}

/* False if it cannot be read, and so is no alternative. */
static bool digest_rdb(struct redis_file *file, struct redis_load_options options, int64_t now_ms,
                       uint64_t *digest)
{
    struct redis_files files = {.parts = file, .count = 1, .was_read = true};
    struct engine *engine = engine_create(&(struct engine_options){.settings = engine_default_settings()});
    struct redis_load_stats stats;
    struct error error;
    bool is_read = load_with(&files, engine, options, UNSUPPORTED_SKIP_QUIETLY, &stats, &error) == STATUS_OK;
    if (is_read)
        *digest = digest_of_data(engine, now_ms, DIGEST_ESTIMATES);
    else
        cli_note("warning: %s", error.text);
    engine_destroy(engine);
    return is_read;
}

enum status redis_load(struct redis_files *files, struct engine *engine, struct redis_load_options options,
                       struct redis_load_stats *stats, struct error *error)
{
    /* A clean stop writes the RDB file last. But so does a server whose AOF was turned off, and only the data
     * tells the two apart. */
    int64_t now_ms = clock_wall_ms(&system_clock);
    uint64_t rdb_digest = 0;
    bool compares = files->newer_rdb.stream && !files->was_read && !options.salvages &&
                    digest_rdb(&files->newer_rdb, options, now_ms, &rdb_digest);
    enum status status = load_with(
        files, engine, options, options.skip_foreign ? UNSUPPORTED_SKIP : UNSUPPORTED_REFUSE, stats, error);
    progress_clear(options.progress);
    if (status != STATUS_OK)
        return status;
    const char *aof = files->manifest ? files->manifest : files->parts->path;
    if (compares && digest_of_data(engine, now_ms, DIGEST_ESTIMATES) != rdb_digest)
        return error_set(
            error, STATUS_INVALID,
            "%s is newer than the append-only file and holds other data. Name it if Redis ran with "
            "`appendonly no`, and otherwise name %s",
            files->newer_rdb.path, aof);
    if (redis_files_have_grown(files))
        cli_note("warning: a server is still writing to %s. Its writes since this run began are left out",
                 aof);
    return STATUS_OK;
}
