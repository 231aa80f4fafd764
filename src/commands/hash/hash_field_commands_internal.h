/* The hash commands that take a FIELDS list to get or set values, and change deadlines as they do. */
#pragma once

#include "commands/call.h"

void hsetex_command(struct call *call);
void hgetex_command(struct call *call);
void hgetdel_command(struct call *call);
