/* Where a run takes place, as the system tells it. */
#pragma once

/* The processors, the memory, the file system that holds `directory` and the operating system, in words. For
 * memory_free. */
char *machine_describe(const char *directory);
