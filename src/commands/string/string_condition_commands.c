#include "commands/string/string_condition_commands_internal.h"

#include "base/require.h"
#include "base/xxhash.h"
#include "engine/changes/key_changes.h"
#include "types/elements.h"
#include "types/string/string.h"

enum {
    DIGEST_SIZE = 16
};

struct digest {
    char text[DIGEST_SIZE + 1];
};

static void add_to_digest(void *state, const struct element *piece)
{
    XXH3_64bits_update(state, piece->bytes.data, piece->bytes.size);
}

/* Clients work it out for themselves, so it is the one that Redis has. */
static uint64_t hash_of(const struct value *string, struct job *job)
{
    if (!string->object)
        return XXH3_64bits(string->flat.data, string->flat.size);
    XXH3_state_t *state = XXH3_createState();
    REQUIRE(state);
    XXH3_64bits_reset(state);
    elements_visit(string, add_to_digest, state, job);
    uint64_t hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return hash;
}

static struct digest digest_of(const struct value *string, struct job *job)
{
    struct digest digest = {0};
    uint64_t hash = hash_of(string, job);
    for (size_t i = DIGEST_SIZE; i-- > 0; hash >>= 4)
        digest.text[i] = "0123456789abcdef"[hash & 15];
    return digest;
}

static bool string_equals(const struct value *string, struct slice bytes, struct job *job)
{
    if (string_size(string) != bytes.size)
        return false;
    for (size_t offset = 0; offset < bytes.size;) {
        struct slice piece = string_piece(string, offset, bytes.size);
        if (!slice_equal(piece, slice_of(bytes.data + offset, piece.size)))
            return false;
        offset += piece.size;
        job_spend(job, string_work(piece.size));
    }
    return true;
}

bool call_string_condition(struct call *call, const struct slice words[2], bool *holds)
{
    bool by_digest = slice_is(words[0], "ifdeq") || slice_is(words[0], "ifdne");
    bool negated = slice_is(words[0], "ifne") || slice_is(words[0], "ifdne");
    struct value string;
    enum status status = transaction_read(call->transaction, call->args[0], VALUE_STRING, &string);
    *holds = negated;
    if (status != STATUS_OK)
        return call_check(call, status);
    if (!by_digest && !negated && !slice_is(words[0], "ifeq"))
        return call_refuse(call, "Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    if (by_digest && words[1].size != DIGEST_SIZE)
        return call_refuse(call, "must be exactly %d hexadecimal characters", DIGEST_SIZE);
    if (call_defer(call, string_work(string_size(&string))))
        return false;
    *holds = negated != (by_digest ? slice_is(words[1], digest_of(&string, call->job).text)
                                   : string_equals(&string, words[1], call->job));
    return true;
}

void digest_command(struct call *call)
{
    struct value string;
    enum status status = transaction_read(call->transaction, call->args[0], VALUE_STRING, &string);
    if (status == STATUS_NOT_FOUND)
        reply_null(call->reply);
    else if (call_check(call, status) && !call_defer(call, string_work(string_size(&string))))
        reply_bulk_text(call->reply, digest_of(&string, call->job).text);
}

static void delete_if(struct call *call, const struct slice words[2])
{
    bool holds;
    if (call_string_condition(call, words, &holds))
        reply_integer(call->reply, holds && engine_delete(call->transaction, call->args[0]));
}

void delex_command(struct call *call)
{
    struct value string;
    if (call->count == 1)
        reply_integer(call->reply, engine_delete(call->transaction, call->args[0]));
    else if (call->count != 3)
        call_arity_error(call);
    else if (transaction_read(call->transaction, call->args[0], VALUE_STRING, &string) == STATUS_WRONG_TYPE)
        call_refuse(call, "Key should be of string type if conditions are specified");
    else
        delete_if(call, call->args + 1);
}

void delifeq_command(struct call *call)
{
    delete_if(call, (const struct slice[]){SLICE("ifeq"), call->args[1]});
}
