/* What the clients of a race sent and were told, and the check that it is linearizable: that the model
 * gives the same answers if each step runs alone, at some moment between its request and its reply. */
#pragma once

#include "base/buffer.h"
#include "tests/race/model.h"

enum {
    MOST_ACTIONS = 4
};

enum wrapping {
    BARE,
    IN_MULTI,
    WATCHING, /* WATCH the input of the first action, run that, and then the others in MULTI */
    IN_SCRIPT,
    IN_ROAMING_SCRIPT, /* one that declares no keys */
};

/* Commands that must be atomic together. */
struct step {
    struct action actions[MOST_ACTIONS];
    size_t count;
    enum wrapping wrapping;
    unsigned database;
    bool is_on_replica;
    int64_t sent_ns, ended_ns;      /* by the steady clock */
    bool is_answered;               /* If its client hung up or lost its server, it may have run or not. */
    bool may_be_early, may_be_late; /* of the deadline, as the server's clock may have stood */
    uint64_t answers[MOST_ACTIONS];
};

bool step_writes(const struct step *step);

/* All zeros is empty. */
struct history {
    struct step *steps;
    size_t count, capacity;
};

void history_add(struct history *history, const struct step *step);
/* Ends the steps that got no answer, at a time after which they can no longer run. */
void history_end_unanswered(struct history *history, int64_t now_ns);
void history_free(struct history *history);

/* Sorts the steps by when they were sent, and looks for an order that explains every answer, through at most
 * so many partial orders. If it finds one, it returns NULL and leaves the state after it, and after the
 * deadline, in `model` and `arena`. Otherwise it changes neither, and returns the step that no order got
 * past. */
const struct step *history_check(struct history *history, size_t most_visits, struct model *model,
                                 struct arena *arena);
