/* LMDB trusts the file that it has mapped. Venn checks the file first, but if another program truncates or
 * overwrites it after that, LMDB faults or aborts. Between these two calls, that ends the process with a
 * message and a non-zero status instead. Nothing acknowledged is lost, and the next start treats the file
 * as any damaged one. */
#pragma once

/* For the calling thread. `path` must last until it leaves. */
void fault_guard_enter(const char *path);
void fault_guard_leave(void);
