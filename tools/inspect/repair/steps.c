#include "tools/inspect/repair/steps_internal.h"

#include "base/hash.h"
#include "base/require.h"
#include "types/list/list.h"
#include "types/string/string.h"

#include <inttypes.h>
#include <sha1.h>

enum {
    WORD_LIMIT = 24,
    /* A script's memory is limited, so it is given no more than about this at a time. */
    SCRIPT_BYTES = 1024 * 1024,
    /* A longer name is not worth repeating with every batch. */
    GUARD_NAME_LIMIT = 1024,
    STAGING_LIFE_MS = 10 * 60 * 1000,
};

__asm__(".pushsection .rodata\n"
        "steps_script: .incbin \"tools/inspect/repair/steps.lua\"\n"
        ".byte 0\n"
        ".popsection");
extern const char steps_script[] __attribute__((visibility("hidden")));

void step_send(struct resp *resp, const char *step, size_t key_count, const struct slice *words, size_t count,
               struct arguments *rest)
{
    if (!*resp->script_name) {
        struct slice script = slice_of_text(steps_script);
        SEND(resp, "SCRIPT", SLICE("LOAD"), script);
        SHA1Data(script.data, script.size, resp->script_name);
    }
    struct slice all[WORD_LIMIT] = {SLICE("EVALSHA"), slice_of_text(resp->script_name),
                                    INTEGER_TEXT(key_count)};
    REQUIRE(count + 4 <= WORD_LIMIT);
    for (size_t i = 0; i < count; i++)
        all[3 + i + (i >= key_count)] = words[i];
    all[3 + key_count] = slice_of_text(step);
    resp_send(resp, all, count + 4, rest);
}

static void add_to_digest(SHA1_CTX *context, struct slice bytes)
{
    if (bytes.size)
        SHA1Update(context, bytes.data, bytes.size);
}

struct digest digest_of_string(const struct value *string)
{
    struct digest digest = {.step = SCRIPT_BYTES};
    for (size_t offset = 0, size = string_size(string); offset < size;) {
        SHA1_CTX context;
        SHA1Init(&context);
        add_to_digest(&context, slice_of_text(digest.text));
        for (size_t end = MIN(size, offset + digest.step); offset < end;) {
            struct slice piece = string_piece(string, offset, end);
            add_to_digest(&context, piece);
            offset += piece.size;
        }
        SHA1End(&context, digest.text);
    }
    return digest;
}

static void note_longest(void *longest, const struct element *element)
{
    *(size_t *)longest = MAX(*(size_t *)longest, element->bytes.size);
}

/* The digest so far separates the elements, since none of them can well hold it. */
struct digest digest_of_run(const struct value *list, uint64_t first, uint64_t count)
{
    size_t longest = SCRIPT_BYTES / BATCH_ITEMS;
    elements_visit_run(list, first, count, note_longest, &longest, NULL);
    struct digest digest = {.step = MAX(SCRIPT_BYTES / longest, 1)};
    SHA1Data(SLICE("").data, 0, digest.text);
    struct list_iterator iterator;
    list_iterate(list, first, LIST_TAIL, &iterator);
    for (uint64_t done = 0; done < count;) {
        SHA1_CTX context;
        SHA1Init(&context);
        for (uint64_t end = MIN(count, done + digest.step); done < end; done++) {
            struct slice element;
            REQUIRE(list_next(&iterator, &element));
            add_to_digest(&context, element);
            add_to_digest(&context, slice_of_text(digest.text));
        }
        SHA1End(&context, digest.text);
    }
    return digest;
}

static void hash_batch(void *context, struct arguments *batch)
{
    struct hash_key *hash = context;
    hash->words[0] = hash_bytes(hash, buffer_slice(&batch->text));
}

struct staging {
    char name[32];
    char seal[40];
};

/* The names depend only on the key, so a pipe that is run again clears away what an interrupted one has left.
 */
static void name_staging(struct staging *staging, const struct stored_key *key)
{
    struct hash_key hash = {{0, key->info.value.type}};
    hash.words[0] = hash_bytes(&hash, key->name);
    if (key_exists(key))
        value_visit_batches(&key->info.value, hash_batch, &hash);
    snprintf(staging->name, sizeof staging->name, "venn-staging:%016" PRIx64, hash.words[0]);
    snprintf(staging->seal, sizeof staging->seal, "%s:sealed", staging->name);
}

static void take_batch(void *command, struct arguments *batch)
{
    arguments_add_all(command, batch);
}

static void add_size(void *size, const struct element *element)
{
    *(size_t *)size += element->bytes.size + element->value.size;
}

bool key_is_small(const struct stored_key *key)
{
    const struct value *value = &key->info.value;
    if (!key_exists(key))
        return true;
    size_t size = 0;
    if (value_count(&key->member_deadlines) > 0 ||
        value_count(value) > (value->type == VALUE_STRING ? BATCH_SIZE : BATCH_ITEMS))
        return false;
    elements_visit(value, add_size, &size, NULL);
    return size <= BATCH_SIZE;
}

struct filling {
    struct resp *resp;
    const struct spelling *spelling;
    struct slice name;
    const struct slice *guard; /* may be NULL */
    uint64_t done;
};

static void send_batch(void *context, struct arguments *batch)
{
    struct filling *filling = context;
    struct resp *resp = filling->resp;
    struct slice count = slice_of_text(filling->spelling->count), add = slice_of_text(filling->spelling->add);
    struct slice done = INTEGER_TEXT(filling->done), life = INTEGER_TEXT(STAGING_LIFE_MS);
    filling->done += batch->items;
    if (batch->text.size > SCRIPT_BYTES) {
        resp_open_group(resp);
        SEND_WITH(resp, batch, filling->spelling->add, filling->name);
        SEND(resp, "PEXPIRE", filling->name, life);
        resp_close_group(resp);
    } else if (filling->guard) {
        step_send(resp, "stage", 2, SLICES(filling->name, *filling->guard, life, count, done, add), batch);
    } else {
        step_send(resp, "stage", 1, SLICES(filling->name, life, count, done, add), batch);
    }
}

static void fill(struct staging *staging, struct resp *resp, const struct stored_key *key,
                 bool only_if_missing)
{
    const struct value *value = &key->info.value;
    struct slice name = slice_of_text(staging->name), seal = slice_of_text(staging->seal);
    struct filling filling = {resp, spelling_of(value->type), name,
                              .guard =
                                  only_if_missing && key->name.size <= GUARD_NAME_LIMIT ? &key->name : NULL};
    SEND(resp, "DEL", name, seal);
    value_visit_batches(value, send_batch, &filling);
    step_send(resp, "seal", 2,
              SLICES(name, seal, INTEGER_TEXT(STAGING_LIFE_MS), slice_of_text(filling.spelling->count),
                     INTEGER_TEXT(filling.done)),
              NULL);
    commands_set_member_deadlines(resp, name, key, INT64_MAX);
}

void step_send_with_value(struct resp *resp, const char *step, const struct stored_key *key,
                          enum staging_use use, const struct slice *arguments, size_t count)
{
    struct staging staging = {0};
    struct arguments command = {0};
    bool small = key_is_small(key);
    size_t key_count = !small ? 3 : use == STAGING_AS_SCRATCH ? 2 : 1;
    if (key_count > 1)
        name_staging(&staging, key);
    if (!small) {
        fill(&staging, resp, key, use == STAGING_IF_MISSING);
    } else if (key_exists(key)) {
        enum value_type type = key->info.value.type;
        arguments_add(&command, slice_of_text(type == VALUE_STRING ? "SET" : spelling_of(type)->add));
        value_visit_batches(&key->info.value, take_batch, &command);
    }
    struct slice words[WORD_LIMIT] = {key->name, slice_of_text(staging.name), slice_of_text(staging.seal)};
    REQUIRE(key_count + count <= WORD_LIMIT);
    memcpy(words + key_count, arguments, count * sizeof *arguments);
    step_send(resp, step, key_count, words, key_count + count, &command);
    arguments_free(&command);
}
