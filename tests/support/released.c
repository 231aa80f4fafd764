#include "tests/support/released.h"

#include "tests/support/program.h"

const char *released_source(const char *name)
{
    const char *folder = test_directory();
    RUN_OK("tar", "-xz", "--no-same-owner", "--touch", "-f", "tests/released/0.1.0/files.tar.gz", "-C",
           folder, name);
    return test_format("%s/%s", folder, name);
}
