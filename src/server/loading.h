/* How the server comes by an engine. It has none while the store opener runs, and answers LOADING. */
#pragma once

#include "server/state/server_state.h"

/* After either of these, SOURCE_STORE_OPENER says that the store opener has ended. */
void loading_begin(struct server *server);
/* Between transactions: gives up the engine for the store that `replacement` puts in its place. Clients whose
 * replies wait for the old one are disconnected. */
void loading_begin_again(struct server *server, struct replacement replacement);

/* Takes the engine into service. False, with the reason logged, if the store could not be opened. */
MUST_USE bool loading_finish(struct server *server);
