#include "commands/lookups.h"

#include "base/score.h"

struct lookups {
    size_t count;
    struct lookup_hint hints[2 * LOOKUPS_AT_ONCE];
};

static void add_sole_key(struct lookups *lookups, unsigned flags, const struct slice *args, size_t count)
{
    struct lookup_hint *hint = &lookups->hints[lookups->count++];
    hint->key = args[0];
    hint->has_member = (flags & (MEMBER_FOLLOWS | MEMBER_LAST)) && count > 1;
    hint->member = args[hint->has_member && (flags & MEMBER_FOLLOWS) ? 1 : count - 1];
    hint->has_score = (flags & SCORE_FOLLOWS) && count > 1 && score_parse(args[1], &hint->score);
}

struct key_gathering {
    struct lookups *lookups;
    const struct slice *args;
    size_t end; /* of the room for this request's keys */
};

static void add_key(void *context, size_t index, bool written)
{
    const struct key_gathering *gathering = context;
    struct lookups *lookups = gathering->lookups;
    (void)written;
    if (lookups->count < gathering->end)
        lookups->hints[lookups->count++] = (struct lookup_hint){.key = gathering->args[index]};
}

/* Any member is one of the first key's. */
static void add_keys(struct lookups *lookups, const struct command *command, const struct slice *args,
                     size_t count)
{
    struct lookup_hint *first = &lookups->hints[lookups->count];
    command_visit_keys(command, args, count, add_key,
                       &(struct key_gathering){lookups, args, lookups->count + LOOKUPS_AT_ONCE});
    first->has_member = command->flags & MEMBER_LAST;
    first->member = args[count - 1];
}

static void add_request(struct lookups *lookups, const struct request *request)
{
    if (!request->entry || request->count <= request->entry->name_words)
        return;
    const struct command *command = request->entry->command;
    const struct key_spec *keys = &command->keys;
    const struct slice *args = request_args(request);
    size_t count = request_arg_count(request);
    if (keys->step && keys->first == 0 && keys->last == 0 && !keys->counted)
        add_sole_key(lookups, command->flags, args, count);
    else if ((keys->step || keys->counted) && command_arity_fits(command, count))
        add_keys(lookups, command, args, count);
}

size_t lookups_prefetch(struct engine *engine, unsigned database, struct request *const *requests,
                        size_t count)
{
    struct lookups lookups;
    lookups.count = 0;
    size_t done = 0;
    while (done < count && lookups.count < LOOKUPS_AT_ONCE)
        add_request(&lookups, requests[done++]);
    if (lookups.count > 1)
        engine_prefetch(engine, database, lookups.hints, lookups.count);
    return done;
}
