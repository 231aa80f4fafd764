#include "commands/result_size_internal.h"

#include "base/number.h"

uint64_t result_member_size(const struct value *value)
{
    return howmany(value_rough_footprint(value), MAX(value_count(value), 1));
}

uint64_t result_text_size(const struct value *value)
{
    return MAX(result_member_size(value), INTEGER_TEXT_SIZE);
}

uint64_t result_input_scratch(const struct value *input)
{
    return input->type == VALUE_ZSET ? value_rough_footprint(input) : 0;
}

uint64_t result_parts_scratch(struct job *job, uint64_t size)
{
    uint64_t most = job_parts_under_way(job) * 2 * MIB;
    return MIN(size, most);
}
