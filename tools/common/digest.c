#include "tools/common/digest.h"

#include "engine/keyspace/member_deadlines.h"
#include "storage/io/codec.h"
#include "types/compact.h"
#include "types/elements.h"
#include "types/string/hyperloglog.h"
#include "types/zset/zset.h"

enum {
    SCAN_BATCH = 1000
};

struct digest {
    struct transaction *transaction;
    int64_t now_ms;
    enum digest_detail detail;
    uint64_t sum;

    /* Of the key in hand. */
    enum value_type type;
    struct value deadlines;
    struct buffer string;
    uint64_t elements;
    uint64_t element_sum;
};

static void add_element(void *context, const struct element *element)
{
    struct digest *digest = context;
    if (digest->type == VALUE_STRING) {
        buffer_append(&digest->string, element->bytes);
        return;
    }
    double numbers[] = {digest->type == VALUE_ZSET ? element->score : 0, NO_DEADLINE};
    if (zset_score(&digest->deadlines, element->bytes, &numbers[1]) && numbers[1] <= (double)digest->now_ms)
        return;
    bool ordered = digest->type == VALUE_LIST || digest->type == VALUE_ZSET;
    uint64_t sum = checksum_of(slice_of(numbers, sizeof numbers), ordered ? digest->elements : 0);
    if (digest->type == VALUE_HASH)
        sum = checksum_of(element->value, sum);
    digest->element_sum += checksum_of(element->bytes, sum);
    digest->elements++;
}

static void add_key(void *context, struct slice key, const struct key_info *info)
{
    struct digest *digest = context;
    if (info->deadline_ms != NO_DEADLINE && info->deadline_ms <= digest->now_ms)
        return;
    digest->type = info->value.type;
    digest->deadlines = transaction_member_deadlines(digest->transaction, key);
    digest->string.size = digest->elements = digest->element_sum = 0;
    struct flat_room room;
    struct value value = value_readable(&info->value, &room);
    if (digest->detail != DIGEST_ESTIMATES || digest->type != VALUE_STRING ||
        hyperloglog_count(&value, &digest->element_sum) != HYPERLOGLOG_SOUND)
        elements_visit(&value, add_element, digest, NULL);
    if (digest->type != VALUE_STRING && digest->elements == 0)
        return;
    uint64_t facts[] = {digest->transaction->database, digest->type, (uint64_t)info->deadline_ms,
                        checksum_of(buffer_slice(&digest->string), digest->element_sum)};
    digest->sum += checksum_of(key, checksum_of(slice_of(facts, sizeof facts), 0));
}

uint64_t digest_of_data(struct engine *engine, int64_t now_ms, enum digest_detail detail)
{
    struct digest digest = {.transaction = transaction_create(engine), .now_ms = now_ms, .detail = detail};
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        transaction_begin(digest.transaction, database, 0);
        uint64_t cursor = 0;
        do
            cursor = transaction_scan(digest.transaction, cursor, SCAN_BATCH, (struct key_filter){0}, add_key,
                                      &digest);
        while (cursor != 0);
        transaction_commit(digest.transaction);
    }
    transaction_destroy(digest.transaction);
    buffer_free(&digest.string);
    return digest.sum;
}
