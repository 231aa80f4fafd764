#include "base/memory.h"
#include "server/server.h"

#include <stdlib.h>

int main(int count, char **arguments)
{
    struct settings settings;
    enum startup startup = settings_from_command_line(&settings, count, arguments);
    if (startup != STARTUP_SERVE)
        return startup == STARTUP_EXIT_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
    memory_avoid_copies();
    return server_run(&settings);
}
