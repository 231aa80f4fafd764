/* The second half of a rewind, which a start does too after a crash.
 *
 * The first half (storage/rewind.c) prepares two files, the tail and the segment that will follow the cut,
 * and then counts the rewind in the control file. Both files carry that count. So they are put in place if
 * the control file has it, and are otherwise removed. */
#pragma once

#include "storage/common/control.h"
#include "storage/common/names.h"

/* For the holder of the directory. It does nothing if there are no such files, and may be cut short and
 * called again. The store must not be opened after a failure. */
MUST_USE enum status rewind_finish_log(const struct folder *folder, struct error *error);
/* The same for the tail, which may as well wait if this fails. `aside` is its directory, or empty. */
MUST_USE enum status rewind_finish_tail(const struct folder *folder, struct name *aside, struct error *error);

/* Whether the log still has the records that this control file has given up. */
bool rewind_is_unfinished(const struct folder *folder, const struct control *control);
