/* What a service manager hears from the server: the pid file, and systemd's notifications. Failures are
 * logged and change nothing else. */
#pragma once

#include "server/config/settings.h"

/* Call when the store is loaded and clients are served. */
void service_announce_ready(const struct settings *settings);
/* Call before the last snapshot. */
void service_announce_stopping(const struct settings *settings);
