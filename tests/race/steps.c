#include "tests/race/steps.h"

/* clang-format off */
static const struct verb reads[] = {
    {"SMEMBERS %a", "-s", READ, FIRST, MEMBERS},
    {"ZRANGE %a 0 -1 WITHSCORES", "-z", READ, FIRST, SCORED_MEMBERS},
    {"SCARD %a", "-s", READ, FIRST, COUNT},
    {"ZCARD %a", "-z", READ, FIRST, COUNT},
    {"SUNION %a %b", "-ss", READ, UNION, MEMBERS},
    {"SINTER %a %b", "-ss", READ, INTERSECTION, MEMBERS},
    {"SDIFF %a %b", "-ss", READ, DIFFERENCE, MEMBERS},
    {"SUNIONCARD 2 %a %b", "-ss", READ, UNION, COUNT},
    {"SINTERCARD 2 %a %b", "-ss", READ, INTERSECTION, COUNT},
    {"SDIFFCARD 2 %a %b", "-ss", READ, DIFFERENCE, COUNT},
    {"SQUERY 3 %a %b %c ($1^$2)-$3", "-s**", READ, EXPRESSION, MEMBERS},
    {"SQUERYCARD 3 %a %b %c ($1^$2)-$3", "-***", READ, EXPRESSION, COUNT},
    {"ZUNION 2 %a %b AGGREGATE MAX WITHSCORES", "-z*", READ, UNION, SCORED_MEMBERS},
    {"ZINTER 2 %a %b AGGREGATE MIN WITHSCORES", "-zz", READ, INTERSECTION, SCORED_MEMBERS},
    {"ZDIFF 2 %a %b WITHSCORES", "-z*", READ, DIFFERENCE, SCORED_MEMBERS},
    {"ZINTERCARD 2 %a %b", "-z*", READ, INTERSECTION, COUNT},
    {"ZRANGE %a +inf %s BYSCORE REV WITHSCORES", "-z", READ, SCORE_RANGE, SCORED_MEMBERS},
    {"SORT_RO %a ALPHA", "-*", READ, FIRST, MEMBERS},
    {"KEYS *", "", LIST_KEYS, FIRST, MEMBERS},
};
/* The first of those, for a set. Each is followed by the same for a sorted set. */
enum { LISTING = 0, COUNTING = 2 };

static const struct verb stores[] = {
    {"SUNIONSTORE %t %a %b", "sss", STORE, UNION},
    {"SINTERSTORE %t %a %b", "sss", STORE, INTERSECTION},
    {"SDIFFSTORE %t %a %b", "sss", STORE, DIFFERENCE},
    {"SQUERYSTORE %t 3 %a %b %c ($1^$2)-$3", "s***", STORE, EXPRESSION},
    {"ZUNIONSTORE %t 2 %a %b AGGREGATE MAX", "zz*", STORE, UNION},
    {"ZINTERSTORE %t 2 %a %b AGGREGATE MIN", "zzz", STORE, INTERSECTION},
    {"ZDIFFSTORE %t 2 %a %b", "zz*", STORE, DIFFERENCE},
    {"ZRANGESTORE %t %a %s +inf BYSCORE", "zz", STORE, SCORE_RANGE},
    {"COPY %a %t REPLACE", "*=", COPY_KEY},
};

/* These are small or heavy by the number of their members. Additions come first, and are drawn more often. */
static const struct verb member_writes[] = {
    {"SADD %t %m", "s", ADD_MEMBERS},
    {"ZADD %t %p", "z", ADD_MEMBERS},
    {"SREM %t %m", "s", REMOVE_MEMBERS},
    {"ZREM %t %m", "z", REMOVE_MEMBERS},
    {"SPEXPIREAT %t %d MEMBERS %n %m", "s", EXPIRE_MEMBERS, .reply = PRESENT_COUNT},
    {"ZPEXPIREAT %t %d MEMBERS %n %m", "z", EXPIRE_MEMBERS, .reply = PRESENT_COUNT},
};
enum { ADDITIONS = 2 };

static const struct verb key_writes[] = {
    {"DEL %t", "*", DELETE_KEY},
    {"RENAME %a %t", "*=", RENAME_KEY, .reply = STATUS},
    {"PEXPIREAT %t %d", "*", EXPIRE_KEY},
    {"PERSIST %t", "*", PERSIST_KEY},
    {"ZREMRANGEBYSCORE %t %s +inf", "z", REMOVE_SCORES},
    {"SWAPDB 2 3", "", SWAP_DATABASES, .reply = STATUS},
};

static const struct verb move = {"SMOVE %a %t %m", "s=", MOVE_MEMBER};
static const struct verb flush = {"FLUSHDB", "", FLUSH_DATABASE, .reply = STATUS};
/* clang-format on */

enum {
    FEW_MEMBERS = 12,
    MANY_MEMBERS = 2500,
};

#define DRAW_FROM(random, verbs) draw_action(random, &(verbs)[random_below(random, COUNT_OF(verbs))])

static unsigned below(struct random *random, unsigned bound)
{
    return (unsigned)random_below(random, bound);
}

/* Never a temporary one. */
static unsigned draw_key(struct random *random, char type, unsigned target)
{
    for (;;) {
        unsigned key = below(random, MODEL_KEYS);
        bool fits = type == '=' ? key != target && model_is_zset(key) == model_is_zset(target)
                                : type != (model_is_zset(key) ? 's' : 'z');
        if (fits && key != model_temporary_like(key))
            return key;
    }
}

static struct action draw_action(struct random *random, const struct verb *verb)
{
    struct action action = {verb};
    for (size_t i = 0; verb->types[i]; i++)
        *(i == 0 ? &action.target : &action.inputs[i - 1]) = draw_key(random, verb->types[i], action.target);
    action.first = below(random, UNIVERSE);
    action.stride = below(random, UNIVERSE) | 1;
    action.count = verb->effect == MOVE_MEMBER ? 1 : 1 + below(random, FEW_MEMBERS);
    action.score = 1 + below(random, MOST_SCORE);
    return action;
}

static struct action draw_member_write(struct random *random)
{
    return draw_action(random,
                       &member_writes[below(random, below(random, 2) ? ADDITIONS : COUNT_OF(member_writes))]);
}

static struct action reading(size_t kind, unsigned key)
{
    return (struct action){&reads[kind + model_is_zset(key)], .inputs = {key}};
}

static void add(struct step *step, struct action action)
{
    step->actions[step->count++] = action;
}

static void draw_wrapping(struct random *random, struct step *step)
{
    static const enum wrapping wrappings[] = {IN_MULTI, IN_MULTI,  IN_MULTI,
                                              IN_MULTI, IN_SCRIPT, IN_ROAMING_SCRIPT};
    if (step->count > 1 || below(random, 4) == 0)
        step->wrapping = wrappings[below(random, COUNT_OF(wrappings))];
}

void step_draw_small_write(struct random *random, struct step *step)
{
    unsigned percent = below(random, 100);
    add(step, percent < 6    ? DRAW_FROM(random, key_writes)
              : percent < 14 ? draw_action(random, &move)
                             : draw_member_write(random));
    if (below(random, 4) == 0)
        add(step, draw_member_write(random));
    draw_wrapping(random, step);
}

void step_draw_read(struct random *random, struct step *step)
{
    do
        add(step, DRAW_FROM(random, reads));
    while (step->count < MOST_ACTIONS && below(random, 4) == 0);
    draw_wrapping(random, step);
}

static void add_temporary_result(struct random *random, struct step *step)
{
    struct action store = DRAW_FROM(random, stores);
    store.target = model_temporary_like(store.target);
    add(step, store);
    add(step, reading(below(random, 2) ? LISTING : COUNTING, store.target));
    add(step, (struct action){&key_writes[0], store.target});
}

static void add_mixed_block(struct random *random, struct step *step)
{
    for (unsigned left = 2 + below(random, MOST_ACTIONS - 1); left > 0; left--) {
        unsigned percent = below(random, 100);
        add(step, percent < 45   ? DRAW_FROM(random, stores)
                  : percent < 70 ? DRAW_FROM(random, reads)
                  : percent < 92 ? draw_member_write(random)
                                 : DRAW_FROM(random, key_writes));
    }
}

void step_draw_heavy_write(struct random *random, struct step *step)
{
    unsigned percent = below(random, 100);
    if (percent < 20) {
        /* Too many words for a script. */
        add(step, draw_member_write(random));
        step->actions[0].count = MANY_MEMBERS + below(random, MANY_MEMBERS);
        step->wrapping = below(random, 4) ? BARE : IN_MULTI;
    } else if (percent < 30) {
        struct action store = DRAW_FROM(random, stores);
        add(step, reading(COUNTING, store.inputs[0]));
        add(step, store);
        step->wrapping = WATCHING;
    } else {
        if (percent < 45)
            add_temporary_result(random, step);
        else if (percent < 65)
            add_mixed_block(random, step);
        else
            add(step, percent < 99 ? DRAW_FROM(random, stores) : draw_action(random, &flush));
        draw_wrapping(random, step);
    }
}

struct step step_filling(struct random *random, unsigned database, unsigned key, unsigned count)
{
    struct action addition = draw_action(random, &member_writes[model_is_zset(key)]);
    addition.target = key;
    addition.count = count;
    return (struct step){{addition}, 1, .database = database};
}

struct step step_listing(unsigned database, unsigned key)
{
    return (struct step){{reading(LISTING, key)}, 1, .database = database};
}
