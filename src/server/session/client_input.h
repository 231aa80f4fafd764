/* Reads a client's input and runs the requests in it.
 *
 * All clients read into one buffer, and their requests run from there; only an unfinished request or
 * the rest of an interrupted pipeline is copied to the client. A pipeline is parsed a batch ahead, so
 * that the memory its lookups need is fetched together. */
#pragma once

#include "server/state/client.h"

struct input_reader;

struct input_reader *input_reader_create(void);
void input_reader_destroy(struct input_reader *reader);

/* Gives a client one turn: one read at most, and about half a millisecond of commands. If there is more
 * to do, it goes to the end of the server's `ready`. */
void input_reader_serve(struct input_reader *reader, struct client *client);
