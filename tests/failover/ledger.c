#include "tests/failover/ledger.h"

#include "base/memory.h"
#include "base/require.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void ledger_free(struct ledger *ledger)
{
    memory_free(ledger->seen);
    memory_free(ledger->origins);
}

/* Returns the last number in the reply, or 0. */
static uint64_t run(const struct command_table *commands, struct transaction *transaction, const char *line)
{
    struct phrase request = {0};
    struct buffer reply = {0};
    phrase_split(&request, line);
    REQUIRE(in_process_run(commands, transaction, &request, &reply));
    buffer_append_byte(&reply, '\0');
    const char *text = (const char *)reply.data;
    uint64_t number = strtoull(text[0] == ':' ? text + 1 : strchr(text, '\n') + 1, NULL, 10);
    phrase_free(&request);
    buffer_free(&reply);
    return number;
}

static struct transaction *begin(struct engine *engine, int64_t now_ms)
{
    struct transaction *transaction = transaction_create(engine);
    transaction_begin(transaction, 0, now_ms);
    return transaction;
}

static uint64_t commit(struct transaction *transaction)
{
    uint64_t lsn = transaction_commit(transaction);
    transaction_destroy(transaction);
    return lsn;
}

void ledger_write(struct ledger *ledger, const struct command_table *commands, struct engine *engine,
                  uint64_t timeline_id, int64_t now_ms, const char *extra, struct sighting *sighting)
{
    char line[64];
    *sighting = (struct sighting){.number = ++ledger->last_number, .is_write = true};
    snprintf(line, sizeof line, "RPUSH ledger %" PRIu64, sighting->number);
    struct transaction *transaction = begin(engine, now_ms);
    sighting->place = run(commands, transaction, line);
    if (extra)
        run(commands, transaction, extra);
    sighting->lsn = commit(transaction);
    ledger->origins =
        memory_grow(ledger->origins, &ledger->origin_capacity, sighting->number, sizeof(struct origin));
    ledger->origins[sighting->number - 1] = (struct origin){timeline_id, sighting->lsn};
}

bool ledger_read(const struct command_table *commands, struct engine *engine, int64_t now_ms,
                 struct sighting *sighting)
{
    struct transaction *transaction = begin(engine, now_ms);
    *sighting = (struct sighting){.place = run(commands, transaction, "LLEN ledger")};
    sighting->number = run(commands, transaction, "LINDEX ledger -1");
    sighting->lsn = commit(transaction);
    return sighting->place > 0;
}

static void expect_number(struct ledger *ledger, const struct sighting *seen, uint64_t number)
{
    if (seen->number && seen->number != number && !ledger->violation.text[0])
        snprintf(ledger->violation.text, sizeof ledger->violation.text,
                 "write %" PRIu64 " was %s at place %" PRIu64 ", which now has %" PRIu64, seen->number,
                 seen->is_write ? "acknowledged" : "read", seen->place, number);
}

void ledger_note(struct ledger *ledger, struct sighting sighting)
{
    ledger->seen = memory_grow(ledger->seen, &ledger->capacity, sighting.place, sizeof sighting);
    while (ledger->count < sighting.place)
        ledger->seen[ledger->count++] = (struct sighting){0};
    struct sighting *seen = &ledger->seen[sighting.place - 1];
    expect_number(ledger, seen, sighting.number);
    if (!seen->is_write)
        *seen = sighting;
    ++*(sighting.is_write ? &ledger->writes : &ledger->reads);
}

void ledger_check(struct ledger *ledger, const struct command_table *commands, struct engine *engine)
{
    struct transaction *transaction = begin(engine, 0);
    for (size_t i = 0; i < ledger->count; i++) {
        char line[64];
        snprintf(line, sizeof line, "LINDEX ledger %zu", i);
        expect_number(ledger, &ledger->seen[i], run(commands, transaction, line));
    }
    commit(transaction);
}
