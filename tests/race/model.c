#include "tests/race/model.h"

#include "base/hash.h"
#include "base/macros.h"

#include <stdio.h>

enum {
    ONE_IN_IS_INTEGER = 4,
    ONE_IN_IS_LONG = 2048,
    SHORT_NAME_SIZE = 8,
    LONG_NAME_SIZE = 600, /* enough for an overflow page */
};

struct contents {
    uint8_t scores[UNIVERSE]; /* 0 for a member that is absent */
    uint8_t expires[UNIVERSE];
    bool key_expires;
    /* These follow from the above. */
    bool has_deadlines;
    uint64_t digest;
};

static const struct contents NOTHING;

static struct slice names[UNIVERSE];
static uint64_t weights[UNIVERSE];

uint64_t model_weight(struct slice name)
{
    return hash_bytes(&(struct hash_key){{0}}, name);
}

__attribute__((constructor)) static void name_members(void)
{
    static char texts[UNIVERSE * SHORT_NAME_SIZE + UNIVERSE / ONE_IN_IS_LONG * LONG_NAME_SIZE];
    char *text = texts;
    for (unsigned member = 0; member < UNIVERSE; member++) {
        int size = sprintf(text, "%s%0*u", member % ONE_IN_IS_INTEGER ? "m" : "",
                           member % ONE_IN_IS_LONG == 1 ? LONG_NAME_SIZE : 1, member);
        names[member] = slice_of(text, (size_t)size);
        weights[member] = model_weight(names[member]);
        text += size;
    }
}

struct slice model_member_name(unsigned member)
{
    return names[member];
}

const char *model_key_name(unsigned key)
{
    static const char *const key_names[MODEL_KEYS] = {"s1", "s2", "s3", "s4",   "s-tmp",
                                                      "z1", "z2", "z3", "z-tmp"};
    return key_names[key];
}

bool model_is_zset(unsigned key)
{
    return key >= MODEL_SETS;
}

unsigned model_temporary_like(unsigned key)
{
    return model_is_zset(key) ? MODEL_KEYS - 1 : MODEL_SETS - 1;
}

unsigned action_member(const struct action *action, unsigned index)
{
    return (action->first + index * action->stride) % UNIVERSE;
}

uint8_t action_score(const struct action *action, unsigned index)
{
    return model_is_zset(action->target) ? (uint8_t)(1 + (action->score + index) % MOST_SCORE) : 1;
}

static struct contents *duplicate(const struct model_run *run, const struct contents *contents)
{
    return memcpy(arena_allocate(run->arena, sizeof *contents), contents, sizeof *contents);
}

/* Brings what follows from the members up to date. NULL if there are none. */
static const struct contents *seal(struct contents *contents)
{
    uint64_t digest = 0;
    unsigned any_score = 0, any_expires = 0;
    for (size_t i = 0; i < UNIVERSE; i++) {
        uint8_t score = contents->scores[i], expires = contents->expires[i] &= score != 0;
        digest += weights[i] * (score + (unsigned)expires * MOST_SCORE);
        any_score |= score;
        any_expires |= expires;
    }
    contents->has_deadlines = any_expires || contents->key_expires;
    contents->digest = digest + contents->key_expires;
    return any_score ? contents : NULL;
}

/* NULL if the key is missing. */
static const struct contents *find(const struct model_run *run, unsigned key)
{
    const struct contents *stored = run->model->keys[run->database][key];
    if (!stored || !run->is_late || !stored->has_deadlines)
        return stored;
    if (stored->key_expires)
        return NULL;
    struct contents *rest = duplicate(run, stored);
    for (size_t i = 0; i < UNIVERSE; i++)
        rest->scores[i] = rest->expires[i] ? 0 : rest->scores[i];
    return seal(rest);
}

static const struct contents *find_or_empty(const struct model_run *run, unsigned key)
{
    const struct contents *contents = find(run, key);
    return contents ? contents : &NOTHING;
}

static void put(const struct model_run *run, unsigned key, const struct contents *contents)
{
    run->model->keys[run->database][key] = contents;
}

static uint8_t combine(const struct action *action, uint8_t a, uint8_t b, uint8_t c)
{
    switch (action->verb->operation) {
    case UNION:
        return MAX(a, b);
    case INTERSECTION:
        return MIN(a, b);
    case DIFFERENCE:
        return (uint8_t)(a * !b);
    case EXPRESSION:
        return (!a ^ !b) & !c;
    case SCORE_RANGE:
        return (uint8_t)(a * (a >= action->score));
    default:
        return a;
    }
}

/* Returns the answer, and leaves the members in `result`. */
static uint64_t evaluate(const struct model_run *run, const struct action *action, struct contents *result)
{
    const uint8_t *a = find_or_empty(run, action->inputs[0])->scores,
                  *b = find_or_empty(run, action->inputs[1])->scores,
                  *c = find_or_empty(run, action->inputs[2])->scores;
    enum reply_form form = action->verb->reply;
    uint64_t answer = 0;
    for (size_t i = 0; i < UNIVERSE; i++) {
        uint8_t score = result->scores[i] = combine(action, a[i], b[i], c[i]);
        answer += (form == COUNT ? 1 : weights[i]) * (form == SCORED_MEMBERS ? score : score != 0);
    }
    return answer;
}

static uint64_t list_keys(const struct model_run *run)
{
    uint64_t answer = 0;
    for (unsigned key = 0; key < MODEL_KEYS; key++)
        answer += find(run, key) ? model_weight(slice_of_text(model_key_name(key))) : 0;
    return answer;
}

static uint64_t copy_key(const struct model_run *run, const struct action *action)
{
    const struct contents *source = find(run, action->inputs[0]);
    if (source)
        put(run, action->target, source);
    if (action->verb->effect == RENAME_KEY)
        put(run, action->inputs[0], NULL);
    return source != NULL;
}

static uint64_t change_members(const struct model_run *run, const struct action *action,
                               struct contents *target)
{
    enum effect effect = action->verb->effect;
    uint64_t present = 0;
    for (unsigned i = 0; i < action->count; i++) {
        unsigned member = action_member(action, i);
        present += target->scores[member] != 0;
        if (effect == ADD_MEMBERS)
            target->scores[member] = action_score(action, i);
        else if (effect == EXPIRE_MEMBERS && !run->is_late)
            target->expires[member] = true;
        else
            target->scores[member] = 0;
    }
    return effect == ADD_MEMBERS ? action->count - present : present;
}

static uint64_t remove_scores(const struct action *action, struct contents *target)
{
    uint64_t removed = 0;
    for (size_t i = 0; i < UNIVERSE; i++) {
        if (target->scores[i] >= action->score) {
            target->scores[i] = 0;
            removed++;
        }
    }
    return removed;
}

static uint64_t move_member(const struct model_run *run, const struct action *action, struct contents *target)
{
    struct contents *source = duplicate(run, find_or_empty(run, action->inputs[0]));
    unsigned member = action_member(action, 0);
    if (!source->scores[member])
        return 0;
    target->scores[member] = source->scores[member];
    target->expires[member] = source->expires[member];
    source->scores[member] = 0;
    put(run, action->inputs[0], seal(source));
    return 1;
}

/* Changes a copy of what the target holds. */
static uint64_t change_target(const struct model_run *run, const struct action *action,
                              struct contents *target)
{
    bool exists = find(run, action->target), had_deadline = target->key_expires;
    switch (action->verb->effect) {
    case STORE:
        *target = NOTHING;
        return evaluate(run, action, target);
    case DELETE_KEY:
        *target = NOTHING;
        return exists;
    case EXPIRE_KEY:
        target->key_expires = true;
        if (run->is_late)
            *target = NOTHING;
        return exists;
    case PERSIST_KEY:
        target->key_expires = false;
        return had_deadline;
    case REMOVE_SCORES:
        return remove_scores(action, target);
    case MOVE_MEMBER:
        return move_member(run, action, target);
    default:
        return change_members(run, action, target);
    }
}

uint64_t model_apply(const struct model_run *run, const struct action *action)
{
    struct model before = *run->model;
    switch (action->verb->effect) {
    case READ:
        return evaluate(run, action, arena_allocate(run->arena, sizeof NOTHING));
    case LIST_KEYS:
        return list_keys(run);
    case COPY_KEY:
    case RENAME_KEY:
        return copy_key(run, action);
    case FLUSH_DATABASE:
        memset(run->model->keys[run->database], 0, sizeof before.keys[0]);
        return 1;
    case SWAP_DATABASES:
        memcpy(run->model->keys[0], before.keys[1], sizeof before.keys[0]);
        memcpy(run->model->keys[1], before.keys[0], sizeof before.keys[0]);
        return 1;
    default:
        break;
    }
    struct contents *target = duplicate(run, find_or_empty(run, action->target));
    uint64_t answer = change_target(run, action, target);
    put(run, action->target, seal(target));
    return answer;
}

unsigned model_key_size(const struct model *model, unsigned database, unsigned key)
{
    const struct contents *contents = model->keys[database][key];
    unsigned size = 0;
    for (size_t i = 0; contents && i < UNIVERSE; i++)
        size += contents->scores[i] != 0;
    return size;
}

uint64_t model_digest(const struct model *model)
{
    uint64_t digests[MODEL_DATABASES][MODEL_KEYS];
    for (unsigned database = 0; database < MODEL_DATABASES; database++)
        for (unsigned key = 0; key < MODEL_KEYS; key++)
            digests[database][key] = model->keys[database][key] ? model->keys[database][key]->digest : 0;
    return model_weight(slice_of(digests, sizeof digests));
}

void model_pass_deadline(struct model *model, struct arena *arena)
{
    for (unsigned database = 0; database < MODEL_DATABASES; database++) {
        const struct model_run run = {model, database, .is_late = true, arena};
        for (unsigned key = 0; key < MODEL_KEYS; key++) {
            const struct contents *rest = find(&run, key);
            put(&run, key, rest ? duplicate(&run, rest) : NULL);
        }
    }
}
