#include "base/require.h"

#include "base/log.h"

#include <stdlib.h>

void require_failed(const char *condition, const char *file, int line)
{
    log_warning("This is a bug in Venn: %s:%d: %s", file, line, condition);
    abort();
}
