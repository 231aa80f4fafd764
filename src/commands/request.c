#include "commands/request.h"

#include "base/memory.h"

enum {
    LOG_SIZE_PER_WORD = 16,
    LOG_SIZE_PER_REQUEST = 32,
    MEMORY_PER_WORD = 16,
};

struct request *request_copy(const struct request *request, bool with_bytes)
{
    size_t words_size = request->count * sizeof(struct slice);
    struct request *copy = memory_allocate(sizeof *copy + words_size + (with_bytes ? request->size : 0));
    struct slice *words = memcpy(copy + 1, request->words, words_size);
    *copy = *request;
    copy->words = words;
    uint8_t *bytes = (uint8_t *)(words + request->count);
    for (size_t i = 0; with_bytes && i < request->count; i++) {
        words[i].data = bytes;
        bytes = slice_copy(bytes, request->words[i]);
    }
    return copy;
}

struct walk {
    const struct request *request;
    unsigned database;
    access_visitor *visit;
    void *context;
    const struct slice *last_key;
    bool only_copies_out; /* what it writes is in another database */
};

static void visit_key(void *context, size_t index, bool written)
{
    struct walk *walk = context;
    bool writes = written || (walk->request->entry->command->flags & MAY_WRITE);
    walk->last_key = &request_args(walk->request)[index];
    if (!(writes && walk->only_copies_out))
        walk->visit(walk->context, walk->database, walk->last_key, writes ? ACCESS_WRITE : ACCESS_READ);
}

void request_visit_keys(const struct request *request, unsigned database, access_visitor *visit,
                        void *context)
{
    const struct command *command = request->entry->command;
    const struct slice *args = request_args(request);
    size_t count = request_arg_count(request);
    int target = command->target_database ? command->target_database(args, count) : -1;
    struct walk walk = {request, database, visit, context,
                        .only_copies_out = target >= 0 && (command->flags & READS_FIRST)};
    command_visit_keys(command, args, count, visit_key, &walk);
    if ((command->flags & READS_DATABASE) &&
        !(command->stays_within_keys && command->stays_within_keys(args, count)))
        visit(context, database, NULL, ACCESS_READ);
    if (target >= 0)
        visit(context, (unsigned)target, walk.last_key, ACCESS_WRITE);
    for (unsigned any = 0;
         (command->flags & WRITES_DATABASES) && !command->target_database && any < DATABASE_COUNT; any++)
        visit(context, any, NULL, ACCESS_WRITE);
}

/* A key may be logged by several changes, a member with its deadline, and a short number in eight bytes.
 * Of a huge request only the first key is counted again: a handler that repeats more reserves for it. */
static size_t log_size_of(const struct request *request)
{
    size_t key_size = request->count > 1 ? request->words[1].size : 0;
    return request->size + key_size + 2 * MIN(request->size, MIB) + request->count * LOG_SIZE_PER_WORD +
           LOG_SIZE_PER_REQUEST;
}

inline struct cost request_cost(const struct request *request)
{
    unsigned flags = request->entry->command->flags;
    enum intent intent = !(flags & (WRITES | MAY_WRITE)) ? INTENT_READ
                         : !(flags & WRITES)             ? INTENT_MAY_WRITE
                         : flags & ONLY_REMOVES          ? INTENT_REMOVE
                                                         : INTENT_ADD;
    return (struct cost){intent, request_work(request),
                         intent == INTENT_READ || (flags & EMPTIES) ? 0 : log_size_of(request),
                         intent == INTENT_ADD ? request->size + request->count * MEMORY_PER_WORD : 0};
}
