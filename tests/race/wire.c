#include "tests/race/wire.h"

#include "base/time_units.h"

#include <inttypes.h>
#include <stdlib.h>

/* Its arguments are commands, each after the number of its words. */
#define SCRIPT                                                                                               \
    "local replies, at = {}, 1 while at <= #ARGV do "                                                        \
    "replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at])) at = at + ARGV[at] + 1 end "   \
    "return replies"

enum {
    ABSENT = -2
};

static void add_key(struct phrase *request, unsigned key)
{
    phrase_add(request, slice_of_text(model_key_name(key)));
}

static void add_members(struct phrase *request, const struct action *action, bool with_scores)
{
    for (unsigned i = 0; i < action->count; i++) {
        if (with_scores)
            phrase_add_integer(request, action_score(action, i));
        phrase_add(request, model_member_name(action_member(action, i)));
    }
}

static void spell(const struct action *action, int64_t deadline_ms, struct phrase *request)
{
    struct phrase words = {0};
    phrase_split(&words, action->verb->line);
    phrase_clear(request);
    for (const struct slice *word = words.items; word < words.items + words.count; word++) {
        int letter = word->data[0] == '%' ? word->data[1] : 0;
        if (!letter)
            phrase_add(request, *word);
        else if (letter == 'm' || letter == 'p')
            add_members(request, action, letter == 'p');
        else if (letter == 'd')
            phrase_add_integer(request, deadline_ms);
        else if (letter == 'n' || letter == 's')
            phrase_add_integer(request, letter == 'n' ? action->count : action->score);
        else
            add_key(request, letter == 't' ? action->target : action->inputs[letter - 'a']);
    }
    phrase_free(&words);
}

static void queue_and_free(struct remote *client, struct phrase *request)
{
    remote_queue(client, request->items, request->count);
    phrase_free(request);
}

static void queue_script(const struct step *step, int64_t deadline_ms, struct remote *client)
{
    struct phrase script = {0}, command = {0};
    phrase_add(&script, step_writes(step) ? SLICE("EVAL") : SLICE("EVAL_RO"));
    phrase_add(&script, SLICE(SCRIPT));
    size_t declared = step->wrapping == IN_SCRIPT ? step->count : 0;
    phrase_add_integer(&script, (int64_t)declared * (1 + MOST_INPUTS));
    for (const struct action *action = step->actions; action < step->actions + declared; action++) {
        add_key(&script, action->target);
        for (size_t i = 0; i < MOST_INPUTS; i++)
            add_key(&script, action->inputs[i]);
    }
    for (size_t i = 0; i < step->count; i++) {
        spell(&step->actions[i], deadline_ms, &command);
        phrase_add_integer(&script, (int64_t)command.count);
        for (size_t j = 0; j < command.count; j++)
            phrase_add(&script, command.items[j]);
    }
    phrase_free(&command);
    queue_and_free(client, &script);
}

/* The number of actions that are sent on their own. The others are answered together, by one array. */
static size_t bare_count(const struct step *step)
{
    return step->wrapping == BARE || step->wrapping == WATCHING;
}

static bool has_multi(const struct step *step)
{
    return step->wrapping == IN_MULTI || step->wrapping == WATCHING;
}

void step_queue(const struct step *step, int64_t deadline_ms, struct remote *client)
{
    struct phrase request = {0};
    phrase_add(&request, SLICE("SELECT"));
    phrase_add_integer(&request, FIRST_DATABASE + step->database);
    queue_and_free(client, &request);
    if (step->wrapping == IN_SCRIPT || step->wrapping == IN_ROAMING_SCRIPT) {
        queue_script(step, deadline_ms, client);
        return;
    }
    if (step->wrapping == WATCHING) {
        phrase_add(&request, SLICE("WATCH"));
        add_key(&request, step->actions[0].inputs[0]);
        queue_and_free(client, &request);
    }
    for (size_t i = 0; i < step->count; i++) {
        if (i == bare_count(step))
            remote_queue_line(client, "MULTI");
        spell(&step->actions[i], deadline_ms, &request);
        queue_and_free(client, &request);
    }
    if (has_multi(step))
        remote_queue_line(client, "EXEC");
}

/* False if the reply does not have the form. */
static bool read_answer(enum reply_form form, const struct response *reply, uint64_t *answer)
{
    if (form == COUNT) {
        *answer = (uint64_t)reply->integer;
        return reply->kind == RESPONSE_INTEGER;
    }
    if (form == STATUS) {
        *answer = reply->kind == RESPONSE_STATUS;
        return *answer || strstr(response_text(reply), "no such key");
    }
    size_t width = form == SCORED_MEMBERS ? 2 : 1;
    *answer = 0;
    for (size_t i = 0; i + width <= reply->count; i += width) {
        const struct response *item = &reply->items[i];
        if (form == PRESENT_COUNT)
            *answer += item->integer != ABSENT;
        else
            *answer +=
                model_weight(item->text) * (width == 2 ? strtoull(response_text(item + 1), NULL, 10) : 1);
    }
    return reply->kind == RESPONSE_ARRAY && reply->count % width == 0;
}

static enum step_outcome refuse(const struct response *reply, struct buffer *refusal)
{
    if (!reply)
        return STEP_LOST;
    response_describe(reply, refusal);
    return STEP_REFUSED;
}

static enum step_outcome skip_statuses(struct remote *client, size_t count, struct buffer *refusal)
{
    for (size_t i = 0; i < count; i++) {
        const struct response *reply = remote_receive(client);
        if (!reply || reply->kind != RESPONSE_STATUS)
            return refuse(reply, refusal);
    }
    return STEP_ANSWERED;
}

enum step_outcome step_receive(struct step *step, struct remote *client, struct buffer *refusal)
{
    size_t bare = bare_count(step);
    enum step_outcome outcome = skip_statuses(client, 1 + (step->wrapping == WATCHING), refusal);
    if (outcome == STEP_ANSWERED && bare) {
        const struct response *reply = remote_receive(client);
        if (!reply || !read_answer(step->actions[0].verb->reply, reply, &step->answers[0]))
            return refuse(reply, refusal);
    }
    if (outcome == STEP_ANSWERED && has_multi(step))
        outcome = skip_statuses(client, 1 + step->count - bare, refusal);
    if (outcome != STEP_ANSWERED || step->wrapping == BARE)
        return outcome;
    const struct response *replies = remote_receive(client);
    if (replies && replies->kind == RESPONSE_NIL && step->wrapping == WATCHING)
        return STEP_ABORTED;
    if (!replies || replies->count != step->count - bare)
        return refuse(replies, refusal);
    for (size_t i = bare; i < step->count; i++)
        if (!read_answer(step->actions[i].verb->reply, &replies->items[i - bare], &step->answers[i]))
            return refuse(&replies->items[i - bare], refusal);
    return STEP_ANSWERED;
}

void step_describe(const struct step *step, int64_t origin_ns, struct buffer *out)
{
    static const char *const wrappings[] = {[BARE] = "",
                                            [IN_MULTI] = ", MULTI",
                                            [WATCHING] = ", WATCH",
                                            [IN_SCRIPT] = ", script",
                                            [IN_ROAMING_SCRIPT] = ", script without keys"};
    buffer_printf(out, "%.2f to ", (double)(step->sent_ns - origin_ns) / NS_PER_MS);
    if (!step->is_answered)
        buffer_printf(out, "no reply");
    else
        buffer_printf(out, "%.2f ms", (double)(step->ended_ns - origin_ns) / NS_PER_MS);
    buffer_printf(out, "%s%s, database %u%s%s:", step->may_be_early ? ", early" : "",
                  step->may_be_late ? ", late" : "", FIRST_DATABASE + step->database,
                  step->is_on_replica ? ", replica" : "", wrappings[step->wrapping]);
    struct phrase request = {0};
    for (size_t i = 0; i < step->count; i++) {
        struct action brief = step->actions[i];
        brief.count = MIN(brief.count, 1);
        spell(&brief, 0, &request);
        for (size_t j = 0; j < request.count; j++)
            buffer_printf(out, " %.*s", (int)MIN(request.items[j].size, 20),
                          (const char *)request.items[j].data);
        if (strstr(brief.verb->line, "%m") || strstr(brief.verb->line, "%p"))
            buffer_printf(out, " (%u in all)", step->actions[i].count);
        buffer_printf(out, " = %" PRIu64 ";", step->answers[i]);
    }
    buffer_printf(out, "\n");
    phrase_free(&request);
}
