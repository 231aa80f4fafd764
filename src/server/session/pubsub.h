/* Publish and subscribe, by channel and by pattern. Messages travel through the push queue. */
#pragma once

#include "server/session/client.h"

extern const struct command_family pubsub_commands;

/* Ends all of the client's subscriptions, without a word to it. */
void pubsub_leave(struct client *client);
