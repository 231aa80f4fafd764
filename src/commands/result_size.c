#include "commands/result_size_internal.h"

#include "base/number.h"
#include "types/set/set.h"

uint64_t result_member_size(const struct value *value)
{
    return howmany(value_rough_footprint(value), MAX(value_count(value), 1));
}

uint64_t result_text_size(const struct value *value)
{
    uint64_t size = value->type == VALUE_SET ? set_mean_member_size(value) : result_member_size(value);
    return MAX(size, INTEGER_TEXT_SIZE);
}

uint64_t result_input_scratch(const struct value *input)
{
    enum {
        KEY_SCRATCH = 64 /* its key while it is sorted, and its place among the strangers */
    };
    return input->type == VALUE_ZSET ? value_count(input) * (KEY_SCRATCH + result_text_size(input)) : 0;
}

uint64_t result_parts_scratch(struct job *job, uint64_t size)
{
    uint64_t most = job_parts_under_way(job) * 2 * MIB;
    return MIN(size, most);
}
