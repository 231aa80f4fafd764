/* Lines for the operator, on standard error, with the time. Safe on any thread. Control characters
 * in a line are escaped. */
#pragma once

#include "base/macros.h"

/* Makes standard error that file, and a new file of that name whenever it has been moved or removed. Call
 * before other threads exist. If it can't be opened, that is logged, and lines stay where they went until it
 * can. */
void log_to_file(const char *path);

PRINTF_LIKE(1) void log_notice(const char *format, ...);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
