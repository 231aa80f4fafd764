#include "server/commands/server_table.h"

#include "server/commands/families_internal.h"

static const struct command_family *const server_families[] = {
    &connection_commands,  &client_commands, &multi_commands,         &pubsub_commands,
    &config_commands,      &info_commands,   &introspection_commands, &diagnostic_commands,
    &persistence_commands, &script_commands, &replication_commands,   &failover_commands,
};

struct command_table *server_create_command_table(void)
{
    return command_table_create(server_families, COUNT_OF(server_families));
}
