/* A client's name, which CLIENT and HELLO both set. */
#pragma once

#include "commands/call.h"

/* Whether the name may stand in CLIENT LIST. If not, it has replied with the error. */
MUST_USE bool client_check_name(struct call *call, struct slice name);
/* Replaces a client's name or library field with a copy of `text`, or with NULL if that is empty. */
void client_set_label(char **label, struct slice text);
