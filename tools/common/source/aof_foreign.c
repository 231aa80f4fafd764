#include "tools/common/source/aof_foreign_internal.h"

#include "base/glob.h"
#include "rdb/rdb.h"

enum {
    ONE = RESP_WORD_LIMIT, /* a step past any other word */
    RESTORE_PAYLOAD = 3,
};

/* The first row that has a matching pattern counts. A module's command can write any key, so only those of
 * the modules that come with Redis are known. */
static const struct {
    const char *patterns;
    struct foreign_command command;
} rows[] = {
    {"xadd xdel xdelex xtrim xsetid xack xackdel xnack xclaim xautoclaim xcfgset xidmprecord",
     {FOREIGN_KEYS, "stream", 1, ONE}},
    {"xgroup", {FOREIGN_KEYS, "stream", 2, ONE}},
    {"arset armset arinsert arring arseek ardel ardelrange", {FOREIGN_KEYS, "array", 1, ONE}},
    {"vadd vrem vsetattr", {FOREIGN_KEYS, "vector set", 1, ONE}},
    {"json.mset ts.madd", {FOREIGN_KEYS, "module", 1, 3}},
    {"json.* ts.* bf.* cf.* cms.* topk.* tdigest.*", {FOREIGN_KEYS, "module", 1, ONE}},
    {"geosearchstore", {FOREIGN_KEYS, "result of a geospatial search", 1, ONE}},
    /* PFDEBUG changes only how a HyperLogLog is encoded. */
    {"ping publish spublish replconf script pfdebug", {.effect = FOREIGN_HARMLESS}},
};

/* The destination follows the last STORE or STOREDIST among the options. */
static struct foreign_command radius_search(const struct aof_command *command, size_t first_option)
{
    struct foreign_command found = {.effect = FOREIGN_UNKNOWN};
    for (size_t i = first_option; i + 1 < command->count; i++)
        if (glob_match_any("store storedist", command->words[i]))
            found = (struct foreign_command){FOREIGN_KEYS, "result of a geospatial search", ++i, ONE};
    return found;
}

struct foreign_command aof_foreign_command(const struct aof_command *command)
{
    struct slice name = command->words[0];
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (glob_match_any(rows[i].patterns, name))
            return rows[i].command;
    if (slice_is(name, "georadius") || slice_is(name, "georadiusbymember"))
        return radius_search(command, slice_is(name, "georadius") ? 6 : 5);
    if (slice_is(name, "function") && command->count > 1)
        return (struct foreign_command){.effect = glob_match_any("delete flush", command->words[1])
                                                      ? FOREIGN_HARMLESS
                                                      : FOREIGN_FUNCTIONS};
    const char *type = glob_match_any("restore restore-asking", name) && command->count > RESTORE_PAYLOAD
                           ? rdb_payload_foreign_type(command->words[RESTORE_PAYLOAD])
                           : NULL;
    return (struct foreign_command){type ? FOREIGN_KEYS : FOREIGN_UNKNOWN, type, 1, ONE};
}
