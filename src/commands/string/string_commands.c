/* The string family's table, and the commands that get or set whole strings. */
#include "commands/deadline_options_internal.h"
#include "commands/key_work_internal.h"
#include "commands/lookups.h"
#include "commands/string/lcs_commands_internal.h"
#include "commands/string/string_condition_commands_internal.h"
#include "commands/string/string_edit_commands_internal.h"
#include "commands/string_reply_internal.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/string_changes.h"

enum option {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_GET = 1 << 2,
    OPTION_KEEPTTL = 1 << 3,
    OPTION_PERSIST = 1 << 4,
    OPTION_TIME = 1 << 5, /* EX, PX, EXAT or PXAT */
    OPTION_IFEQ = 1 << 6,
    OPTION_IFNE = 1 << 7,
    OPTION_IFDEQ = 1 << 8,
    OPTION_IFDNE = 1 << 9,

    PRESENCE_OPTIONS = OPTION_NX | OPTION_XX,
    VALUE_OPTIONS = OPTION_IFEQ | OPTION_IFNE | OPTION_IFDEQ | OPTION_IFDNE,
    CONDITION_OPTIONS = PRESENCE_OPTIONS | VALUE_OPTIONS,
    DEADLINE_OPTIONS = OPTION_TIME | OPTION_KEEPTTL | OPTION_PERSIST,
    MSETEX_OPTIONS = PRESENCE_OPTIONS | OPTION_KEEPTTL | OPTION_TIME,
    SET_OPTIONS = MSETEX_OPTIONS | VALUE_OPTIONS | OPTION_GET,
    GETEX_OPTIONS = OPTION_TIME | OPTION_PERSIST,
};

/* A word may be repeated, but not joined by another of its group. */
static const struct option_word {
    const char *word;
    unsigned option;
    unsigned group;
} option_words[] = {
    {"nx", OPTION_NX, CONDITION_OPTIONS},
    {"xx", OPTION_XX, CONDITION_OPTIONS},
    {"get", OPTION_GET, OPTION_GET},
    {"keepttl", OPTION_KEEPTTL, DEADLINE_OPTIONS},
    {"persist", OPTION_PERSIST, DEADLINE_OPTIONS},
    {"ifeq", OPTION_IFEQ, CONDITION_OPTIONS},
    {"ifne", OPTION_IFNE, CONDITION_OPTIONS},
    {"ifdeq", OPTION_IFDEQ, CONDITION_OPTIONS},
    {"ifdne", OPTION_IFDNE, CONDITION_OPTIONS},
};

struct options {
    unsigned given;
    enum deadline_form form;
    struct slice time;
    const struct slice *condition; /* one of VALUE_OPTIONS, and its operand */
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
    static const struct option_word any_time = {.option = OPTION_TIME, .group = DEADLINE_OPTIONS};
    for (size_t i = first; i < call->count; i++) {
        enum deadline_form earlier = options->form;
        bool timed = deadline_form_named(call->args[i], &options->form);
        const struct option_word *found = timed ? &any_time : find_option(call->args[i], allowed);
        if (!found || options->given & found->group & ~found->option ||
            (options->given & OPTION_TIME && options->form != earlier) ||
            (found->option & (OPTION_TIME | VALUE_OPTIONS) && i + 1 == call->count))
            return call_syntax_error(call);
        options->given |= found->option;
        if (timed)
            options->time = call->args[++i];
        else if (found->option & VALUE_OPTIONS)
            options->condition = &call->args[i++];
    }
    return true;
}

static bool parse_deadline(struct call *call, struct options options, int64_t *deadline_ms)
{
    *deadline_ms = options.given & OPTION_KEEPTTL ? KEEP_DEADLINE : NO_DEADLINE;
    if (!(options.given & OPTION_TIME))
        return true;
    return call_deadline(call, options.time, options.form, 1, deadline_ms);
}

/* Replies with the key's string or a null. Gives STATUS_OK or STATUS_NOT_FOUND if the command goes on;
 * any other status means that it was refused or deferred. */
static enum status reply_current(struct call *call, uint64_t further_work)
{
    struct value string;
    enum status status = transaction_read(call->transaction, call->args[0], VALUE_STRING, &string);
    if (status != STATUS_OK && !call_check(call, status))
        return status;
    if (string.object && reply_lend_string(call, &string, 0, string_size(&string)))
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
    if (reply_current(call, 0) == STATUS_OK && call_hand_over(call))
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
    if (reply_current(call, 0) != STATUS_OK || !call_hand_over(call))
        return;
    if (options.given & OPTION_TIME)
        call_expire_key(call, call->args[0], deadline_ms);
    else if (options.given & OPTION_PERSIST)
        engine_set_deadline(call->transaction, call->args[0], NO_DEADLINE);
}

static bool exists(struct call *call, struct slice key)
{
    return transaction_has_key(call->transaction, key);
}

static void store(struct call *call, struct slice key, struct slice bytes, int64_t deadline_ms)
{
    if (deadline_ms > NO_DEADLINE && deadline_ms <= call->transaction->now_ms)
        engine_delete(call->transaction, key);
    else
        engine_string_set(call->transaction, key, bytes, deadline_ms);
}

static void set_with(struct call *call, struct slice bytes, struct options options)
{
    struct slice key = call->args[0];
    int64_t deadline_ms;
    if (!parse_deadline(call, options, &deadline_ms) || call_defer(call, string_work(bytes.size)))
        return;
    bool applies = true;
    if (options.condition && !call_string_condition(call, options.condition, &applies))
        return;
    if (options.given & OPTION_GET) {
        enum status status = reply_current(call, string_work(bytes.size));
        if ((status != STATUS_OK && status != STATUS_NOT_FOUND) || !call_hand_over(call))
            return;
    }
    if (options.given & PRESENCE_OPTIONS)
        applies = exists(call, key) == !!(options.given & OPTION_XX);
    if (applies)
        store(call, key, bytes, deadline_ms);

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
    set_with(call, call->args[2], (struct options){OPTION_TIME, IN_SECONDS, .time = call->args[1]});
}

static void psetex(struct call *call)
{
    set_with(call, call->args[2], (struct options){OPTION_TIME, IN_MILLISECONDS, .time = call->args[1]});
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
        lookups_prefetch_ahead(call, i);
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

/* Sets all the pairs, or none if a key is not as NX or XX wants it. False if the command was refused or
 * deferred. */
static bool set_pairs(struct call *call, const struct slice *words, size_t count, struct options options,
                      bool *applies)
{
    int64_t deadline_ms;
    uint64_t work = 0;
    *applies = true;
    if (count % 2)
        return call_arity_error(call);
    for (size_t i = 0; i < count && work < HEAVY_WORK; i += 2)
        work += KEY_WORK + string_work(words[i + 1].size);
    if (!parse_deadline(call, options, &deadline_ms) || call_defer(call, work))
        return false;
    for (size_t i = 0; i < count && *applies && options.given & PRESENCE_OPTIONS; i += 2) {
        *applies = exists(call, words[i]) == !!(options.given & OPTION_XX);
        job_spend(call->job, KEY_WORK);
    }
    for (size_t i = 0; i < count && *applies; i += 2) {
        store(call, words[i], words[i + 1], deadline_ms);
        job_spend(call->job, KEY_WORK + string_work(words[i + 1].size));
    }
    return true;
}

static void mset(struct call *call)
{
    bool applies;
    if (set_pairs(call, call->args, call->count, (struct options){0}, &applies))
        reply_ok(call->reply);
}

static void msetnx(struct call *call)
{
    bool applies;
    if (set_pairs(call, call->args, call->count, (struct options){.given = OPTION_NX}, &applies))
        reply_integer(call->reply, applies);
}

static void msetex(struct call *call)
{
    int64_t keys;
    if (!call_integer_between(call, call->args[0], 1, INT32_MAX, "invalid numkeys value", &keys))
        return;
    size_t count = 2 * (size_t)keys;
    struct options options = {0};
    bool applies;
    if (count >= call->count)
        call_refuse(call, "wrong number of key-value pairs");
    else if (parse_options(call, 1 + count, MSETEX_OPTIONS, &options) &&
             set_pairs(call, call->args + 1, count, options, &applies))
        reply_integer(call->reply, applies);
}

static const struct command commands[] = {
    {"get", "key", "Returns a string.", EXACTLY(1), FAST, ONE_KEY, .run = get},
    {"getdel", "key", "Returns a string and deletes it.", EXACTLY(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = getdel},
    {"getex", "key [" TIME_USAGE "|PERSIST]", "Returns a string and changes its deadline.", AT_LEAST(1),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = getex},
    {"getset", "key value", "Sets a string and returns the old one.", EXACTLY(2), WRITES | FAST, ONE_KEY,
     .run = getset},
    {"set", "key value [NX|XX|" STRING_CONDITION_USAGE "] [GET] [" TIME_USAGE "|KEEPTTL]",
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
    {"msetex",
     "numkeys key value [key value ...] [NX|XX] [" TIME_USAGE "|KEEPTTL]",
     "Sets several strings with one deadline: all of them or none.",
     AT_LEAST(3),
     WRITES,
     {.counted = true, .paired = true},
     .run = msetex},
    {"digest", "key", "Returns the XXH3 hash of a string, for IFDEQ and IFDNE.", EXACTLY(1), FAST, ONE_KEY,
     .run = digest_command},
    {"delex", "key [" STRING_CONDITION_USAGE "]", "Deletes a key, or a string that meets the condition.",
     AT_LEAST(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = delex_command},
    {"delifeq", "key value", "Deletes a string if it holds the value.", EXACTLY(2),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = delifeq_command},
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
