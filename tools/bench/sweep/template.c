#include "tools/bench/sweep/template.h"

#include "base/hash.h"
#include "base/memory.h"
#include "tools/bench/data/data.h"

#include <sha1.h>
#include <stdlib.h>

enum part {
    KEY,
    PRESENT_MEMBER,
    ABSENT_MEMBER,
    STORED_VALUE,
    OTHER_VALUE,
    STORED_PAIR,
    CHANGED_PAIR,
    ABSENT_PAIR,
    DUMP,
    PART_COUNT,
};

static const char *const part_names[PART_COUNT] = {
    [KEY] = "",
    [PRESENT_MEMBER] = ".in",
    [ABSENT_MEMBER] = ".out",
    [STORED_VALUE] = ".value",
    [OTHER_VALUE] = ".other",
    [STORED_PAIR] = ".old",
    [CHANGED_PAIR] = ".put",
    [ABSENT_PAIR] = ".add",
    [DUMP] = ".dump",
};

struct template_word {
    struct slice text; /* all of it, or what comes before the placeholder */
    /* A placeholder has one of these two. */
    const struct key_group *group;
    value_maker *value;
    enum part part;
    uint64_t first, count; /* of the repetition's keys, members or values */
    bool ends_request;
};

static size_t index_of(const struct scope *scope, const struct key_group *group)
{
    return (size_t)(group - scope->dataset->groups);
}

/* Whether + and * count members, as opposed to keys. */
static bool counts_members(const struct template_word *word)
{
    return word->group->size > 0 && word->part != KEY && word->part != DUMP;
}

/* `text` follows the @. */
static bool parse_placeholder(const char *text, const struct dataset *dataset, struct template_word *word)
{
    struct slice name = slice_of(text, strcspn(text, ".+*"));
    struct slice part = slice_of(text + name.size, strcspn(text + name.size, "+*"));
    char *rest = (char *)text + name.size + part.size;
    word->group = dataset_group(dataset, name);
    word->value = dataset_value(name);
    while (word->part < PART_COUNT && !slice_is(part, part_names[word->part]))
        word->part++;
    word->first = *rest == '+' ? strtoull(rest + 1, &rest, 10) : 0;
    word->count = *rest == '*' ? strtoull(rest + 1, &rest, 10) : 1;
    return !*rest && (word->group ? word->part < PART_COUNT : word->value && word->part == KEY);
}

static struct template_word parse_word(struct template *template, struct slice text, struct scope *scope)
{
    struct template_word word = {arena_copy(&template->texts, text)};
    const uint8_t *mark = text.size ? memchr(text.data, '@', text.size) : NULL;
    if (!mark)
        return word;
    word.text.size = (size_t)(mark - text.data);
    char *placeholder = text_format("%.*s", (int)(text.size - word.text.size - 1), (const char *)mark + 1);
    if (!parse_placeholder(placeholder, scope->dataset, &word))
        trial_fail(scope->venn, "no such placeholder: @%s", placeholder);
    memory_free(placeholder);
    if (word.group) {
        size_t index = index_of(scope, word.group);
        uint64_t *taken = counts_members(&word) ? &scope->members[index] : &scope->keys[index];
        *taken = MAX(*taken, word.first + word.count);
        scope->keys[index] = MAX(scope->keys[index], 1);
    }
    return word;
}

static void replace_script_by_digest(struct phrase *request, struct scope *scope)
{
    struct slice *script = &request->items[1];
    phrase_split(&scope->scripts.request, "SCRIPT LOAD");
    phrase_add(&scope->scripts.request, *script);
    batch_end_request(&scope->scripts);
    char hex[SHA1_DIGEST_STRING_LENGTH];
    *script = arena_copy(&request->arena, slice_of_text(SHA1Data(script->data, script->size, hex)));
}

void template_parse(struct template *template, const char *lines, struct scope *scope)
{
    if (!lines)
        return;
    struct phrase request = {0};
    char *copy = memory_copy_text(lines);
    for (char *rest = copy; rest; phrase_clear(&request)) {
        phrase_split(&request, strsep(&rest, ";"));
        if (slice_is(request.items[0], "evalsha") || slice_is(request.items[0], "evalsha_ro"))
            replace_script_by_digest(&request, scope);
        template->words = memory_grow(template->words, &template->capacity, template->count + request.count,
                                      sizeof *template->words);
        for (size_t i = 0; i < request.count; i++)
            template->words[template->count++] = parse_word(template, request.items[i], scope);
        template->words[template->count - 1].ends_request = true;
    }
    memory_free(copy);
    phrase_free(&request);
}

void template_free(struct template *template)
{
    memory_free(template->words);
    arena_free(&template->texts);
}

/* Keys and members are taken in another order than that of loading, in which they may lie in memory. */
static uint64_t key_of(const struct scope *scope, const struct key_group *group, uint64_t repetition,
                       uint64_t slot)
{
    uint64_t position = repetition * scope->keys[index_of(scope, group)] + slot;
    return data_shuffle(position % group->count, group->count, 1);
}

static uint64_t member_of(const struct scope *scope, const struct template_word *word, uint64_t repetition,
                          uint64_t slot, uint64_t key)
{
    const struct key_group *group = word->group;
    size_t index = index_of(scope, group);
    uint64_t visit = repetition * scope->keys[index] / group->count;
    uint64_t position = key + visit * scope->members[index] + slot;
    if (word->part == ABSENT_MEMBER || word->part == ABSENT_PAIR)
        return group->size + position % (group->range - group->size);
    return data_shuffle(position % group->size, group->size, 1);
}

static void add_dump(const struct scope *scope, const struct key_group *group, uint64_t key,
                     struct phrase *request)
{
    struct phrase name = {0};
    dataset_add_key(group, key, &name);
    phrase_add(
        request,
        trial_ask(scope->venn, "DUMP %.*s", (int)name.items->size, (const char *)name.items->data)->text);
    phrase_free(&name);
}

static void add_part(const struct scope *scope, const struct template_word *word, uint64_t repetition,
                     uint64_t slot, struct phrase *request)
{
    const struct key_group *group = word->group;
    uint64_t key = key_of(scope, group, repetition, counts_members(word) ? 0 : slot);
    uint64_t member = counts_members(word) ? member_of(scope, word, repetition, slot, key) : 0;
    uint64_t version = word->part == CHANGED_PAIR || word->part == OTHER_VALUE ? repetition + 1 : 0;
    switch (word->part) {
    case KEY:
        dataset_add_key(group, key, request);
        break;
    case PRESENT_MEMBER:
    case ABSENT_MEMBER:
        dataset_add_member(group, key, member, request);
        break;
    case STORED_VALUE:
    case OTHER_VALUE:
        dataset_add_value(group, key, member, version, request);
        break;
    case DUMP:
        add_dump(scope, group, key, request);
        break;
    default:
        dataset_add_pair(group, key, member, version, request);
    }
}

void template_fill(const struct template *template, const struct scope *scope, uint64_t repetition,
                   struct batch *batch)
{
    struct phrase *request = &batch->request;
    for (size_t i = 0; i < template->count; i++) {
        const struct template_word *word = &template->words[i];
        if (!word->group && !word->value)
            phrase_add(request, word->text);
        for (uint64_t slot = word->first; slot < word->first + word->count; slot++) {
            if (word->group)
                add_part(scope, word, repetition, slot, request);
            else if (word->value)
                word->value(hash_bytes(&(struct hash_key){{repetition, slot}}, SLICE("")), request);
            if (word->text.size > 0)
                phrase_prefix_last(request, word->text);
        }
        if (word->ends_request)
            batch_end_request(batch);
    }
}

void scope_clean_up(const struct scope *scope, uint64_t repetition, bool reloads, struct batch *batch)
{
    for (size_t i = 0; i < scope->dataset->group_count; i++) {
        const struct key_group *group = &scope->dataset->groups[i];
        for (uint64_t slot = 0; slot < scope->keys[i] && (reloads || !group->command); slot++) {
            uint64_t key = key_of(scope, group, repetition, slot);
            phrase_add(&batch->request, SLICE("DEL"));
            dataset_add_key(group, key, &batch->request);
            batch_end_request(batch);
            if (group->command)
                dataset_fill_key(group, key, batch);
        }
    }
}

uint64_t scope_distinct_repetitions(const struct scope *scope)
{
    uint64_t most = UINT64_MAX;
    for (size_t i = 0; i < scope->dataset->group_count; i++) {
        const struct key_group *group = &scope->dataset->groups[i];
        if (group->count == 1 && scope->members[i] > 0)
            most = MIN(most, group->size / scope->members[i]);
        else if (group->count > 1 && scope->keys[i] > 0)
            most = MIN(most, group->count / scope->keys[i]);
    }
    return MAX(most, 1);
}
