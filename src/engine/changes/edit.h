/* The one write path. Each change is a function of the engine that opens an edit on a key, changes
 * the value through its type, notes the outcome, and closes the edit. Closing stores the value, logs
 * the change, and notes an event. A replay calls the same function.
 *
 *     struct edit edit;
 *     enum status status = edit_open(&edit, transaction, key, VALUE_SET, CHANGE_SET_ADD);
 *     if (status != STATUS_OK)
 *         return status;
 *     for (size_t i = 0; i < count; i++)
 *         if (set_add(&edit.value, members[i]))
 *             edit_log_bytes(&edit, members[i]);
 *     edit_close(&edit);
 *
 * A transaction has one edit open at a time. It may read other keys meanwhile, and a job may pause.
 * A change that spans two keys is two edits. */
#pragma once

#include "engine/changes/change.h"

struct edit {
    struct value value; /* empty if the key is missing */
    bool existed;
    bool has_member_deadlines;
    int64_t deadline_ms; /* set it to change the key's deadline; what is logged must say so */

    /* The engine's. */
    struct transaction *transaction;
    struct slice key;
    uint8_t op;
    bool changed;
    int64_t member_due_ms;
    struct value member_deadlines; /* of no type until it is needed */
};

/* STATUS_WRONG_TYPE, and nothing is open, if the key holds another type. VALUE_NONE takes any, but
 * may leave a string packed, so that it can only be kept, replaced, moved or deleted. */
MUST_USE enum status edit_open(struct edit *edit, struct transaction *transaction, struct slice key,
                               enum value_type type, uint8_t op);

/* Each adds a field to the logged change, and so marks the edit as one that changed something. An
 * edit that logs nothing must leave the value as it was. */
void edit_log_bytes(struct edit *edit, struct slice bytes);
void edit_log_integer(struct edit *edit, int64_t integer);
void edit_log_double(struct edit *edit, double number);
/* All the elements of the edit's value, which were listed already (types/element_list.h). */
void edit_log_list(struct edit *edit, struct slice list);
/* For a change without fields. */
void edit_log_nothing(struct edit *edit);

/* Puts an owning value, of any type, in the place of the old one, and leaves `replacement` empty. The
 * old value is freed in the background. Member deadlines go with it, and the key's deadline is cleared. */
void edit_replace(struct edit *edit, struct value *replacement);

void edit_remove_member_deadline(struct edit *edit, struct slice member);

/* Call for each member or field that is removed, and each hash field that is set anew. A bulk
 * removal need only visit its members when `has_member_deadlines` is set. */
static inline void edit_forget_member(struct edit *edit, struct slice member)
{
    if (edit->has_member_deadlines)
        edit_remove_member_deadline(edit, member);
}

/* A list, set, sorted set or hash that is now empty loses its key, as does a value of no type. */
void edit_close(struct edit *edit);

/* A job whose last change is an operation on other keys, such as algebra, logs that before it computes the
 * result, so that the writers of those keys need not wait. Once nothing can fail, and if this is true, it
 * opens an edit, logs the fields and closes it *ahead*. Then it makes the change as it otherwise would, which
 * logs nothing more.
 *
 * The transaction's `result_deadline_ms` is logged with it. A missing key can get no deadline, so if there is
 * one, the caller must first find out whether the result is empty. */
bool transaction_logs_ahead(const struct transaction *transaction);
void edit_close_ahead(struct edit *edit, bool is_empty);

/* For a change that is logged as an operation, such as algebra: counts the work that replaying it
 * would take, in job_spend's units, toward the next snapshot. */
void transaction_add_replay_cost(struct transaction *transaction, uint64_t work);

/* Frees an owning value that was not installed, in the background if it is large. */
void transaction_discard(struct transaction *transaction, struct value *value);
