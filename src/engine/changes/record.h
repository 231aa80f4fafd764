/* Takes a record apart into its changes, by the rows of all the ops. */
#pragma once

#include "engine/changes/op_table.h"

/* Takes the next change from a record, checking its shape. False if it is malformed. */
MUST_USE bool change_next(struct reader *record, struct change *change);
