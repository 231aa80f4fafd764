#include "tests/bench/peer.h"

#include "tests/support/test.h"

#include <sys/stat.h>

const char *redis_with(const char *flags)
{
    const char *script = test_format("#!/bin/bash\nexec -a redis-server redis-check-rdb \"$@\" %s\n", flags);
    const char *program = test_file("peer", slice_of_text(script));
    assert_int_equal(chmod(program, S_IRWXU), 0);
    return program;
}
