#include "tools/common/source/aof_replay_internal.h"

#include "base/number.h"
#include "commands/call.h"
#include "engine/changes/key_changes.h"
#include "engine/persistence/loading.h"
#include "tools/common/cli.h"
#include "tools/common/source/aof_foreign_internal.h"
#include "types/set/set.h"

#include <inttypes.h>

enum {
    COMMANDS_PER_PROGRESS = 256,
    KEPT_REPLY_SIZE = 64 * 1024,
};

void aof_replay_open(struct aof_replay *replay, struct transaction *transaction,
                     struct unsupported *unsupported)
{
    *replay = (struct aof_replay){transaction, unsupported, command_table_create(NULL, 0),
                                  clock_wall_ms(&system_clock),
                                  .noted_databases = value_empty(transaction->space, VALUE_SET)};
}

void aof_replay_close(struct aof_replay *replay)
{
    command_table_destroy(replay->table);
    buffer_free(&replay->reply);
    value_destroy(&replay->noted_databases, NULL);
}

static enum status refuse(const struct aof_command *command, const char *why, struct error *error)
{
    return error_set(error, STATUS_INVALID,
                     "at offset %" PRIu64
                     ": the command %s cannot be applied: %s. Redis's BGREWRITEAOF replaces "
                     "the commands with the data that they made, which can then be imported",
                     command->offset, cli_quote(command->words[0]).text, why);
}

static void place(struct aof_replay *replay, const struct aof_command *command, struct slice key,
                  const char *what)
{
    if (!unsupported_is_at(replay->unsupported, replay->transaction, key))
        unsupported_place(replay->unsupported, replay->transaction, key,
                          "(%s), from %s at offset %" PRIu64 " of %s", what,
                          cli_quote(command->words[0]).text, command->offset, replay->path);
}

/* Databases above 15. */

static bool is_ours(int64_t database)
{
    return database < DATABASE_COUNT;
}

static bool parse_database(struct slice text, int64_t *database)
{
    return integer_parse(text, database) && *database >= 0;
}

static void note_database(struct aof_replay *replay, const struct aof_command *command, int64_t database)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    if (set_add(&replay->noted_databases, integer_format(database, room)))
        unsupported_note(replay->unsupported,
                         "database %" PRId64 " (Venn has databases 0 to 15), from %s at offset %" PRIu64
                         " of %s",
                         database, cli_quote(command->words[0]).text, command->offset, replay->path);
}

/* Where a MOVE or COPY puts its key; for any other command, the selected database. */
static int64_t target_database(const struct aof_replay *replay, const struct aof_command *command)
{
    int64_t database = replay->database, named;
    if (slice_is(command->words[0], "move") && parse_database(command->words[2], &named))
        database = named;
    for (size_t i = 3; slice_is(command->words[0], "copy") && i + 1 < command->count; i++)
        if (slice_is(command->words[i], "db") && parse_database(command->words[i + 1], &named))
            database = named;
    return database;
}

/* If the command reaches a database that we lack, does its part in ours. STATUS_NOT_FOUND if it does not. */
static enum status apply_beyond(struct aof_replay *replay, const struct aof_command *command,
                                struct error *error)
{
    const struct slice *words = command->words;
    int64_t from = replay->database, to = target_database(replay, command);
    bool swaps = slice_is(words[0], "swapdb"), moves = slice_is(words[0], "move");
    if (slice_is(words[0], "flushall") ||
        (swaps && !(parse_database(words[1], &from) && parse_database(words[2], &to))) ||
        (is_ours(from) && is_ours(to)))
        return STATUS_NOT_FOUND;
    if (is_ours(to) || (swaps && is_ours(from)))
        return refuse(command, "it brings in data from a database above 15", error);
    if (is_ours(from) && moves)
        engine_delete(replay->transaction, words[1]);
    note_database(replay, command, to);
    return STATUS_OK;
}

/* Placeholders. The skipped commands may have emptied such a key, and so removed it. That makes no
 * difference to a command that deletes, moves or overwrites the key unseen. Any other is refused: it
 * fails or does nothing here, although Redis logged it as a change, or it would use the placeholder. */

struct key_search {
    struct aof_replay *replay;
    const struct slice *args;
    int64_t target_database;
    bool found;
};

static void look_for_placeholder(void *context, size_t index, bool written)
{
    struct key_search *search = context;
    struct transaction *transaction = search->replay->transaction;
    unsigned selected = transaction->database;
    (void)written;
    search->found |= unsupported_is_at(search->replay->unsupported, transaction, search->args[index]);
    if (search->target_database == search->replay->database)
        return;
    transaction->database = (unsigned)search->target_database;
    search->found |= unsupported_is_at(search->replay->unsupported, transaction, search->args[index]);
    transaction->database = selected;
}

static bool names_placeholder(struct aof_replay *replay, const struct command *row,
                              const struct aof_command *command)
{
    if (!replay->unsupported->has_placeholders)
        return false;
    struct key_search search = {replay, command->words + 1, target_database(replay, command), false};
    command_visit_keys(row, search.args, command->count - 1, look_for_placeholder, &search);
    return search.found;
}

static bool would_use_placeholder(const struct command_entry *entry, const struct aof_command *command)
{
    bool keeps_deadline = false;
    for (size_t i = 1; i < command->count; i++)
        keeps_deadline |= slice_is(command->words[i], "keepttl");
    return keeps_deadline || strcmp(entry->group, "list") == 0 || entry->command->flags & READS_DATABASE;
}

/* Such as PEXPIREAT, which has no effect on other keys. */
static bool only_removes_one_key(const struct command *row)
{
    return (row->flags & (ONLY_REMOVES | WRITES_DATABASES)) == ONLY_REMOVES && row->keys.last == 0;
}

/* Applying. */

/* False if it answered with an error. */
static bool run(struct aof_replay *replay, const struct command *row, const struct aof_command *command)
{
    buffer_reset(&replay->reply, KEPT_REPLY_SIZE);
    /* A pop whose reply passed a limit would remove nothing. */
    struct reply reply = {.out = &replay->reply, .limit = SIZE_MAX};
    row->run(&(struct call){.command = row,
                            .args = command->words + 1,
                            .count = command->count - 1,
                            .transaction = replay->transaction,
                            .reply = &reply,
                            .replayed_at_ms = replay->began_ms});
    return replay->reply.data[0] != '-';
}

/* For a command that we lack, or that failed. `why` is said if its effect is unknown. */
static enum status apply_foreign(struct aof_replay *replay, const struct aof_command *command,
                                 const char *why, struct error *error)
{
    struct foreign_command foreign = aof_foreign_command(command);
    if (foreign.effect == FOREIGN_UNKNOWN)
        return refuse(command, why, error);
    if (foreign.effect == FOREIGN_FUNCTIONS)
        unsupported_note(replay->unsupported, "function library, from %s at offset %" PRIu64 " of %s",
                         cli_quote(command->words[0]).text, command->offset, replay->path);
    else if (foreign.effect == FOREIGN_KEYS && !is_ours(replay->database))
        note_database(replay, command, replay->database);
    else if (foreign.effect == FOREIGN_KEYS)
        for (size_t i = foreign.first; i < command->count; i += foreign.step)
            place(replay, command, command->words[i], foreign.what);
    return STATUS_OK;
}

static enum status apply_ours(struct aof_replay *replay, const struct command_entry *entry,
                              const struct aof_command *command, struct error *error)
{
    static const char depends[] = "its outcome depends on a key that Venn cannot hold";
    const struct command *row = entry->command;
    bool is_doubtful = names_placeholder(replay, row, command);
    if (is_doubtful && would_use_placeholder(entry, command))
        return refuse(command, depends, error);
    if (run(replay, row, command))
        return is_doubtful && !transaction_has_written(replay->transaction) && !only_removes_one_key(row)
                   ? refuse(command, depends, error)
                   : STATUS_OK;
    char answer[sizeof(struct cli_text) + sizeof "it answers "];
    snprintf(answer, sizeof answer, "it answers %s",
             cli_quote(slice_of(replay->reply.data + 1, replay->reply.size - strlen("-\r\n"))).text);
    return apply_foreign(replay, command, is_doubtful ? depends : answer, error);
}

static enum status apply(struct aof_replay *replay, const struct aof_command *command, struct error *error)
{
    if (slice_is(command->words[0], "select"))
        return command->count == 2 && parse_database(command->words[1], &replay->database)
                   ? STATUS_OK
                   : refuse(command, "it names no database", error);
    const struct command_entry *entry = command_table_find(replay->table, command->words, command->count);
    if (!entry)
        return apply_foreign(replay, command, "an import cannot run it, nor tell which keys it changed",
                             error);
    if (!command_arity_fits(entry->command, command->count - entry->name_words))
        return refuse(command, "it has the wrong number of arguments", error);
    /* Redis logs PFCOUNT, as it caches its result. */
    if (!(entry->command->flags & WRITES))
        return STATUS_OK;
    enum status status = is_ours(replay->database) && !(entry->command->flags & WRITES_DATABASES)
                             ? STATUS_NOT_FOUND
                             : apply_beyond(replay, command, error);
    return status == STATUS_NOT_FOUND ? apply_ours(replay, entry, command, error) : status;
}

enum status aof_replay_file(struct aof_replay *replay, struct aof_reader *reader, const char *path,
                            struct error *error)
{
    replay->path = path;
    replay->database = 0;
    struct aof_command command;
    enum status status;
    for (uint64_t count = 0; (status = aof_reader_next(reader, &command, error)) == STATUS_OK; count++) {
        if (count % COMMANDS_PER_PROGRESS == 0)
            progress_report(replay->unsupported->progress, "replaying the append-only file", command.offset,
                            reader->size == AOF_SIZE_OF_PIPE ? 0 : reader->size);
        transaction_begin(replay->transaction, is_ours(replay->database) ? (unsigned)replay->database : 0, 0);
        status = apply(replay, &command, error);
        transaction_commit(replay->transaction);
        engine_free_garbage(replay->transaction->engine);
        if (status != STATUS_OK)
            return status;
    }
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
