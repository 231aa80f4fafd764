#include "tests/differential/duel.h"

#include "tests/support/expect.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FIELD_DEADLINES_VERSION = 704
};

static void print_request(const struct phrase *request)
{
    struct buffer line = {0};
    phrase_describe(request, &line);
    puts((const char *)line.data);
    buffer_free(&line);
}

static struct response *call(struct remote *remote, const struct phrase *request)
{
    remote_queue(remote, request->items, request->count);
    return next_response(remote);
}

void duel_exchange(struct duel *duel, const struct phrase *request)
{
    if (duel->is_traced)
        print_request(request);
    remote_queue(duel->venn, request->items, request->count);
    remote_flush(duel->venn);
    duel->theirs = call(duel->oracle, request);
    duel->ours = remote_receive(duel->venn);
    if (!duel->ours) {
        print_request(request);
        FAIL("Venn did not answer the request above");
    }
}

static bool judge_latest(const struct duel *duel, const struct phrase *request, enum agreement agreement)
{
    return duel_judge(duel, request, agreement, duel->ours, duel->theirs);
}

static bool is_command(const struct phrase *request, const char *name)
{
    return slice_is(request->items[0], name);
}

/* Starts a request about a key. */
static void begin(struct phrase *request, const char *command, struct slice key)
{
    phrase_clear(request);
    phrase_add(request, slice_of_text(command));
    phrase_add(request, key);
}

static void add_texts(struct phrase *phrase, const struct response *response)
{
    if (!response_is_aggregate(response))
        phrase_add(phrase, response->text);
    for (size_t i = 0; i < response->count; i++)
        add_texts(phrase, &response->items[i]);
}

static int compare_slices(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void keep_distinct(struct phrase *phrase)
{
    if (phrase->count == 0)
        return;
    qsort(phrase->items, phrase->count, sizeof *phrase->items, compare_slices);
    size_t kept = 1;
    for (size_t i = 1; i < phrase->count; i++)
        if (!slice_equal(phrase->items[i], phrase->items[kept - 1]))
            phrase->items[kept++] = phrase->items[i];
    phrase->count = kept;
}

/* Follows the cursors from the first `page`. An entry of `found` is a member, with its score or value. */
static void finish_scan(struct remote *remote, struct phrase *request, const struct response *page,
                        struct phrase *found)
{
    bool has_scores = is_command(request, "zscan"), has_values = is_command(request, "hscan");
    struct slice *cursor = &request->items[is_command(request, "scan") ? 1 : 2];
    struct buffer entry = {0};
    for (;; page = call(remote, request)) {
        assert_int_equal(page->count, 2);
        const struct response *batch = &page->items[1];
        for (size_t i = 0; i < batch->count; i++) {
            entry.size = 0;
            buffer_append(&entry, batch->items[i].text);
            if (has_scores)
                buffer_printf(&entry, " %a", strtod(response_text(&batch->items[++i]), NULL) + 0.0);
            else if (has_values)
                buffer_append(&entry, batch->items[++i].text);
            phrase_add(found, buffer_slice(&entry));
        }
        *cursor = arena_copy(&request->arena, page->items[0].text);
        if (slice_equal(*cursor, SLICE("0")))
            break;
    }
    buffer_free(&entry);
    keep_distinct(found);
}

static bool scans_agree(struct duel *duel, struct phrase *request)
{
    struct phrase ours = {0}, theirs = {0};
    finish_scan(duel->venn, request, duel->ours, &ours);
    finish_scan(duel->oracle, request, duel->theirs, &theirs);
    bool agree = ours.count == theirs.count;
    for (size_t i = 0; agree && i < ours.count; i++)
        agree = slice_equal(ours.items[i], theirs.items[i]);
    if (!agree) {
        printf("whole scans differ, with %zu entries from Venn and %zu from Redis: ", ours.count,
               theirs.count);
        print_request(request);
    }
    phrase_free(&ours);
    phrase_free(&theirs);
    return agree;
}

static bool same_shape(const struct response *a, const struct response *b)
{
    bool same = a->marker == b->marker && a->kind == b->kind && a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = same_shape(&a->items[i], &b->items[i]);
    return same;
}

/* Whether the oracle's key holds `picks`: members, each followed by its score or value if `width` is 2. */
static bool oracle_holds(struct duel *duel, const struct phrase *request, const struct phrase *picks,
                         size_t width)
{
    bool is_set = is_command(request, "srandmember"), is_hash = is_command(request, "hrandfield");
    struct phrase query = {0};
    begin(&query, is_set ? "SMISMEMBER" : is_hash ? "HMGET" : "ZMSCORE", request->items[1]);
    for (size_t i = 0; i < picks->count; i += width)
        phrase_add(&query, picks->items[i]);
    const struct response *found = call(duel->oracle, &query);
    bool holds = found->count * width == picks->count;
    for (size_t i = 0; holds && i < found->count; i++) {
        const struct response *item = &found->items[i];
        holds = is_set ? item->integer == 1 : item->kind != RESPONSE_NIL;
        if (holds && width == 2) {
            struct slice value = picks->items[2 * i + 1];
            char *text = strndup((const char *)value.data, value.size);
            holds = is_hash ? slice_equal(value, item->text)
                            : strtod(text, NULL) == strtod(response_text(item), NULL);
            free(text);
        }
    }
    size_t count = query.count;
    keep_distinct(&query);
    bool may_repeat = request->count > 2 && request->items[2].data[0] == '-';
    holds = holds && (may_repeat || query.count == count);
    phrase_free(&query);
    return holds;
}

static bool picks_agree(struct duel *duel, const struct phrase *request)
{
    struct phrase picks = {0};
    add_texts(&picks, duel->ours);
    bool agree = oracle_holds(duel, request, &picks, request->count > 3 ? 2 : 1);
    phrase_free(&picks);
    duel->theirs = call(duel->oracle, request);
    return agree || duel_report(duel, request, "Venn's pick is not one that Redis could make");
}

static bool pops_agree(struct duel *duel, const struct phrase *request)
{
    struct phrase undo = {0}, redo = {0};
    begin(&undo, "SADD", request->items[1]);
    add_texts(&undo, duel->theirs);
    begin(&redo, "SREM", request->items[1]);
    add_texts(&redo, duel->ours);
    call(duel->oracle, &undo);
    duel->theirs = call(duel->oracle, &redo);
    bool agree = duel->theirs->integer == (int64_t)redo.count - 2;
    phrase_free(&undo);
    phrase_free(&redo);
    return agree || duel_report(duel, request, "Redis could not remove all that Venn popped");
}

static bool random_keys_agree(struct duel *duel, const struct phrase *request)
{
    struct phrase query = {0};
    begin(&query, "EXISTS", duel->ours->text);
    duel->theirs = call(duel->oracle, &query);
    phrase_free(&query);
    return duel->theirs->integer == 1 || duel_report(duel, request, "Redis lacks the key");
}

static bool compare_key(struct duel *duel, struct slice key);

static bool dumps_agree(struct duel *duel, const struct phrase *request)
{
    struct slice key = request->items[1];
    struct phrase to_venn = {0}, to_oracle = {0};
    begin(&to_venn, "RESTORE", key);
    begin(&to_oracle, "RESTORE", key);
    phrase_split(&to_venn, "0 payload REPLACE");
    phrase_split(&to_oracle, "0 payload REPLACE");
    to_venn.items[3] = arena_copy(&to_venn.arena, duel->theirs->text);
    to_oracle.items[3] = arena_copy(&to_oracle.arena, duel->ours->text);
    duel->ours = call(duel->venn, &to_venn);
    duel->theirs = call(duel->oracle, &to_oracle);
    bool agree = duel->ours->kind == RESPONSE_STATUS && duel->theirs->kind == RESPONSE_STATUS;
    phrase_free(&to_venn);
    phrase_free(&to_oracle);
    return agree ? compare_key(duel, key) : duel_report(duel, request, "RESTORE refused the other's dump");
}

static bool sorts_agree(struct duel *duel, const struct phrase *request)
{
    if (duel->is_traced)
        print_request(request);
    /* Redis's SORT heeds a stale errno, left by an earlier command or by its own unpacking of a tiny
     * score. A first SORT does the unpacking, and parsing a score clears errno. */
    if (request->count > 1)
        ask(duel->oracle, "SORT %.*s BY nosort LIMIT 0 1", (int)request->items[1].size,
            (const char *)request->items[1].data);
    ask(duel->oracle, "ZADD absent XX 0.5 member");
    duel->theirs = call(duel->oracle, request);
    /* Later versions no longer take "" and " 1" for numbers. */
    if (duel->oracle_version > FOLLOWED_VERSION && strstr(response_text(duel->theirs), "can't be converted"))
        return true;
    duel->ours = call(duel->venn, request);
    return judge_latest(duel, request, SAME);
}

bool duel_run(struct duel *duel, struct phrase *request, enum agreement agreement)
{
    if (agreement == SAME_SORTED)
        return sorts_agree(duel, request);
    if (agreement == SAME_SIZE && !duel_run_line(duel, "SCAN 0 COUNT 1000", SAME_SCAN))
        return false;
    duel_exchange(duel, request);
    const struct response *theirs = duel->theirs;
    bool is_plain = theirs->kind == RESPONSE_ERROR || theirs->kind == RESPONSE_NIL ||
                    (response_is_aggregate(theirs) && theirs->count == 0) ||
                    duel->ours->kind == RESPONSE_ERROR;
    if (agreement <= SAME_TIME || agreement == SAME_SIZE || is_plain)
        return judge_latest(duel, request, agreement);
    if (agreement == SAME_SCAN)
        return scans_agree(duel, request);
    if (!same_shape(duel->ours, theirs))
        return duel_report(duel, request, "the replies differ in shape");
    switch (agreement) {
    case FAIR_PICK:
        return picks_agree(duel, request);
    case FAIR_POP:
        return pops_agree(duel, request);
    case FAIR_KEY:
        return random_keys_agree(duel, request);
    default:
        return dumps_agree(duel, request);
    }
}

bool duel_run_line(struct duel *duel, const char *line, enum agreement agreement)
{
    struct phrase request = {0};
    phrase_split(&request, line);
    bool agree = duel_run(duel, &request, agreement);
    phrase_free(&request);
    return agree;
}

static bool compare_by(struct duel *duel, const char *command, struct slice key, const char *options,
                       enum agreement agreement)
{
    struct phrase request = {0};
    begin(&request, command, key);
    phrase_split(&request, options);
    bool agree = duel_run(duel, &request, agreement);
    phrase_free(&request);
    return agree;
}

static bool compare_hash(struct duel *duel, struct slice key)
{
    if (!compare_by(duel, "HGETALL", key, "", SAME_PAIRS))
        return false;
    if (duel->oracle_version < FIELD_DEADLINES_VERSION)
        return true;
    struct phrase request = {0};
    begin(&request, "HPEXPIRETIME", key);
    phrase_add(&request, SLICE("FIELDS"));
    phrase_add_integer(&request, (int64_t)duel->ours->count / 2);
    for (size_t i = 0; i < duel->ours->count; i += 2)
        phrase_add(&request, duel->ours->items[i].text);
    bool agree = duel_run(duel, &request, SAME_TIME);
    phrase_free(&request);
    return agree;
}

static bool compare_key(struct duel *duel, struct slice key)
{
    if (!compare_by(duel, "PEXPIRETIME", key, "", SAME_TIME) || !compare_by(duel, "TYPE", key, "", SAME))
        return false;
    struct slice type = duel->ours->text;
    if (slice_is(type, "set"))
        return compare_by(duel, "SMEMBERS", key, "", SAME_ITEMS);
    if (slice_is(type, "zset"))
        return compare_by(duel, "ZRANGE", key, "0 -1 WITHSCORES", SAME);
    if (slice_is(type, "list"))
        return compare_by(duel, "LRANGE", key, "0 -1", SAME);
    if (slice_is(type, "hash"))
        return compare_hash(duel, key);
    bool is_estimate = memmem(key.data, key.size, ESTIMATE_PREFIX, strlen(ESTIMATE_PREFIX));
    return compare_by(duel, is_estimate ? "PFCOUNT" : "GET", key, "", SAME);
}

bool duel_compare_database(struct duel *duel)
{
    struct phrase keys = {0};
    bool agree = duel_run_line(duel, "KEYS *", SAME_ITEMS);
    add_texts(&keys, duel->ours);
    for (size_t i = 0; agree && i < keys.count; i++)
        agree = compare_key(duel, keys.items[i]);
    phrase_free(&keys);
    return agree;
}
