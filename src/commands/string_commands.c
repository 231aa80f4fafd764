/* The string family's table, and the commands that get or set whole strings. */
#include "commands/expiry.h"
#include "commands/key_work.h"
#include "commands/lcs.h"
#include "commands/string_edit.h"
#include "commands/string_reply.h"
#include "engine/key_changes.h"
#include "engine/string_changes.h"

enum option {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_GET = 1 << 2,
    OPTION_KEEPTTL = 1 << 3,
    OPTION_PERSIST = 1 << 4,
    OPTION_EX = 1 << 5,
    OPTION_PX = 1 << 6,
    OPTION_EXAT = 1 << 7,
    OPTION_PXAT = 1 << 8,

    PRESENCE_OPTIONS = OPTION_NX | OPTION_XX,
    TIME_OPTIONS = OPTION_EX | OPTION_PX | OPTION_EXAT | OPTION_PXAT,
    DEADLINE_OPTIONS = TIME_OPTIONS | OPTION_KEEPTTL | OPTION_PERSIST,
    SET_OPTIONS = PRESENCE_OPTIONS | OPTION_GET | OPTION_KEEPTTL | TIME_OPTIONS,
    GETEX_OPTIONS = TIME_OPTIONS | OPTION_PERSIST,
};

/* A word may be repeated, but not joined by another of its group. */
static const struct option_word {
    const char *word;
    unsigned option;
    unsigned group;
} option_words[] = {
    {"ex", OPTION_EX, DEADLINE_OPTIONS},
    {"px", OPTION_PX, DEADLINE_OPTIONS},
    {"nx", OPTION_NX, PRESENCE_OPTIONS},
    {"xx", OPTION_XX, PRESENCE_OPTIONS},
    {"get", OPTION_GET, OPTION_GET},
    {"keepttl", OPTION_KEEPTTL, DEADLINE_OPTIONS},
    {"persist", OPTION_PERSIST, DEADLINE_OPTIONS},
    {"exat", OPTION_EXAT, DEADLINE_OPTIONS},
    {"pxat", OPTION_PXAT, DEADLINE_OPTIONS},
};

struct options {
    unsigned given;
    struct slice time;
};

static const struct option_word *find_option(struct slice word, unsigned allowed)
{
    for (size_t i = 0; i < COUNT_OF(option_words); i++)
        if (option_words[i].option & allowed && slice_is(word, option_words[i].word))
            return &option_words[i];
    return NULL;
}

static bool parse_options(struct call *call, size_t first, unsigned allowed, struct options *options)
{
    for (size_t i = first; i < call->count; i++) {
        const struct option_word *found = find_option(call->args[i], allowed);
        if (!found || options->given & found->group & ~found->option ||
            (found->option & TIME_OPTIONS && i + 1 == call->count))
            return call_syntax_error(call);
        options->given |= found->option;
        if (found->option & TIME_OPTIONS)
            options->time = call->args[++i];
    }
    return true;
}

static bool parse_deadline(struct call *call, struct options options, int64_t *deadline_ms)
{
    *deadline_ms = options.given & OPTION_KEEPTTL ? KEEP_DEADLINE : NO_DEADLINE;
    if (!(options.given & TIME_OPTIONS))
        return true;
    struct time_form form = options.given & (OPTION_EX | OPTION_EXAT) ? IN_SECONDS : IN_MILLISECONDS;
    form.relative = options.given & (OPTION_EX | OPTION_PX);
    return call_deadline(call, options.time, form, 1, deadline_ms);
}

/* Replies with the key's string or a null. Gives STATUS_OK or STATUS_NOT_FOUND if the command goes on;
 * any other status means that it was refused or deferred. */
static enum status reply_current(struct call *call, uint64_t further_work)
{
    struct value string;
    enum status status = transaction_read(call->transaction, call->args[0], VALUE_STRING, &string);
    if (status != STATUS_OK && !call_check(call, status))
        return status;
    if (call_defer(call, string_work(string_size(&string)) + further_work))
        return STATUS_BUSY;
    if (status == STATUS_OK)
        reply_string(call, &string);
    else
        reply_null(call->reply);
    return status;
}

static void get(struct call *call)
{
    reply_current(call, 0);
}

static void getdel(struct call *call)
{
    if (reply_current(call, 0) == STATUS_OK)
        engine_delete(call->transaction, call->args[0]);
}

static void getex(struct call *call)
{
    struct options options = {0};
    if (!parse_options(call, 1, GETEX_OPTIONS, &options))
        return;
    /* A bad time is an error only for a key that holds a string. */
    struct value string;
    int64_t deadline_ms = NO_DEADLINE;
    if (transaction_read(call->transaction, call->args[0], VALUE_STRING, &string) == STATUS_OK &&
        !parse_deadline(call, options, &deadline_ms))
        return;
    if (reply_current(call, 0) != STATUS_OK)
        return;
    if (options.given & TIME_OPTIONS)
        call_expire_key(call, call->args[0], deadline_ms);
    else if (options.given & OPTION_PERSIST)
        engine_set_deadline(call->transaction, call->args[0], NO_DEADLINE);
}

static bool exists(struct call *call, struct slice key)
{
    struct key_view view;
    return transaction_find(call->transaction, key, &view);
}

static void set_with(struct call *call, struct slice bytes, struct options options)
{
    struct slice key = call->args[0];
    int64_t deadline_ms;
    if (!parse_deadline(call, options, &deadline_ms) || call_defer(call, string_work(bytes.size)))
        return;
    if (options.given & OPTION_GET) {
        enum status status = reply_current(call, string_work(bytes.size));
        if (status != STATUS_OK && status != STATUS_NOT_FOUND)
            return;
    }
    bool applies = !(options.given & PRESENCE_OPTIONS) || exists(call, key) == !!(options.given & OPTION_XX);
    if (applies && options.given & TIME_OPTIONS && deadline_ms <= call->transaction->now_ms)
        engine_delete(call->transaction, key);
    else if (applies)
        engine_string_set(call->transaction, key, bytes, deadline_ms);

    if (options.given & OPTION_GET)
        return;
    if (applies)
        reply_ok(call->reply);
    else
        reply_null(call->reply);
}

static void set(struct call *call)
{
    struct options options = {0};
    if (parse_options(call, 2, SET_OPTIONS, &options))
        set_with(call, call->args[1], options);
}

static void setex(struct call *call)
{
    set_with(call, call->args[2], (struct options){OPTION_EX, call->args[1]});
}

static void psetex(struct call *call)
{
    set_with(call, call->args[2], (struct options){OPTION_PX, call->args[1]});
}

static void getset(struct call *call)
{
    set_with(call, call->args[1], (struct options){.given = OPTION_GET});
}

static void mget(struct call *call)
{
    if (call_defer(call, call->count * KEY_WORK))
        return;
    size_t mark = reply_mark(call->reply);
    uint64_t work = 0;
    reply_array(call->reply, call->count);
    for (size_t i = 0; i < call->count && !call->reply->overflowed; i++) {
        struct value string;
        if (transaction_read(call->transaction, call->args[i], VALUE_STRING, &string) != STATUS_OK) {
            reply_null(call->reply);
        } else if (call_defer(call, work += string_work(string_size(&string)))) {
            /* Sizes are known only on the way, and a second pass would cost every small MGET. */
            call->reply->out->size = mark;
            return;
        } else {
            reply_string(call, &string);
            job_spend(call->job, string_work(string.flat.size));
        }
        job_spend(call->job, KEY_WORK);
    }
}

/* False if the pairs were refused or the command deferred. */
static bool ready_for_pairs(struct call *call)
{
    if (call->count % 2)
        return call_arity_error(call);
    uint64_t work = 0;
    for (size_t i = 0; i < call->count && work < HEAVY_WORK; i += 2)
        work += KEY_WORK + string_work(call->args[i + 1].size);
    return !call_defer(call, work);
}

static void set_pairs(struct call *call)
{
    for (size_t i = 0; i < call->count; i += 2) {
        engine_string_set(call->transaction, call->args[i], call->args[i + 1], NO_DEADLINE);
        job_spend(call->job, KEY_WORK + string_work(call->args[i + 1].size));
    }
}

static void mset(struct call *call)
{
    if (!ready_for_pairs(call))
        return;
    set_pairs(call);
    reply_ok(call->reply);
}

static void msetnx(struct call *call)
{
    if (!ready_for_pairs(call))
        return;
    bool all_missing = true;
    for (size_t i = 0; i < call->count && all_missing; i += 2) {
        all_missing = !exists(call, call->args[i]);
        job_spend(call->job, KEY_WORK);
    }
    if (all_missing)
        set_pairs(call);
    reply_integer(call->reply, all_missing);
}

static const struct command commands[] = {
    {"get", "key", "Returns a string.", EXACTLY(1), FAST, ONE_KEY, .run = get},
    {"getdel", "key", "Returns a string and deletes it.", EXACTLY(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = getdel},
    {"getex", "key [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST]",
     "Returns a string and changes its deadline.", AT_LEAST(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = getex},
    {"getset", "key value", "Sets a string and returns the old one.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = getset},
    {"set",
     "key value [NX|XX] [GET] "
     "[EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL]",
     "Makes a key of any type a string.", AT_LEAST(2), WRITES, ONE_KEY, .run = set},
    {"setex", "key seconds value", "Sets a string that expires after some seconds.", EXACTLY(3), WRITES,
     ONE_KEY, .run = setex},
    {"psetex", "key milliseconds value", "Sets a string that expires after some milliseconds.", EXACTLY(3),
     WRITES, ONE_KEY, .run = psetex},
    {"setnx", "key value", "Sets a string if the key is missing.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = msetnx},
    {"mget", "key [key ...]", "Returns several strings.", AT_LEAST(1), FAST, ALL_KEYS, .run = mget},
    {"mset", "key value [key value ...]", "Sets several strings at once.", AT_LEAST(2), WRITES,
     KEY_RANGE(0, -1, 2), .run = mset},
    {"msetnx", "key value [key value ...]", "Sets several strings if all the keys are missing.", AT_LEAST(2),
     WRITES, KEY_RANGE(0, -1, 2), .run = msetnx},
    {"incr", "key", "Adds one to an integer.", EXACTLY(1), WRITES | FAST, ONE_KEY, .run = incr_command},
    {"decr", "key", "Takes one from an integer.", EXACTLY(1), WRITES | FAST, ONE_KEY, .run = decr_command},
    {"incrby", "key increment", "Adds to an integer.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = incrby_command},
    {"decrby", "key decrement", "Takes from an integer.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = decrby_command},
    {"incrbyfloat", "key increment", "Adds to a number that may have a fraction.", EXACTLY(2), WRITES | FAST,
     ONE_KEY, .run = incrbyfloat_command},
    {"append", "key value", "Adds bytes at the end of a string.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = append_command},
    {"setrange", "key offset value", "Overwrites part of a string, padding it with zeros.", EXACTLY(3),
     WRITES, ONE_KEY, .run = setrange_command},
    {"getrange", "key start end", "Returns part of a string.", EXACTLY(3), 0, ONE_KEY,
     .run = getrange_command},
    {"substr", "key start end", "The old name of GETRANGE.", EXACTLY(3), 0, ONE_KEY, .run = getrange_command},
    {"strlen", "key", "Returns the length of a string.", EXACTLY(1), FAST, ONE_KEY, .run = strlen_command},
    {"lcs", "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     "Finds the longest common subsequence of two strings.", AT_LEAST(2), 0, TWO_KEYS, .run = lcs_command},
    {0},
};

const struct command_family string_commands = {"string", commands};
