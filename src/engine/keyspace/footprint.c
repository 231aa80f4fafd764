#include "engine/keyspace/footprint.h"

#include "engine/engine_internal.h"
#include "engine/keyspace/member_deadlines.h"

static size_t side_footprint(struct slice key, const struct value *value)
{
    return value_count(value) ? entry_footprint(key, &(struct key_info){.value = *value}) : 0;
}

/* For any thread, if the value is an object. */
static size_t own_footprint(struct slice key, const struct key_info *info,
                            const struct value *member_deadlines)
{
    return entry_footprint(key, info) + side_footprint(key, member_deadlines);
}

size_t key_footprint(struct slice key, const struct key_info *info, const struct value *member_deadlines)
{
    return own_footprint(key, info, member_deadlines) + value_shared_footprint(&info->value);
}

struct measurement {
    struct slice key;
    const struct key_info *info;
    struct value deadlines;
    size_t size;
};

static void measure(void *context, size_t part, struct job *job)
{
    struct measurement *measurement = context;
    (void)part, (void)job;
    measurement->size = own_footprint(measurement->key, measurement->info, &measurement->deadlines);
}

size_t transaction_key_footprint(struct transaction *transaction, struct slice key,
                                 const struct key_info *info)
{
    struct measurement measurement = {key, info, transaction_member_deadlines(transaction, key), 0};
    struct value masked = database_side_value(transaction_database(transaction), TABLE_MASKED, key,
                                              VALUE_HASH, &transaction->arena);
    size_t masked_size = side_footprint(key, &masked);
    if (info->value.object)
        job_split(transaction->job, 1, measure, NULL, &measurement);
    else
        measure(&measurement, 0, NULL);
    return measurement.size + masked_size + value_shared_footprint(&info->value);
}
