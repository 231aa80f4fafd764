/* INFO's section about the server's role. Offsets are LSNs. */
#include "server/admin/info.h"

void info_replication(struct info *info)
{
    struct engine *engine = info->server->engine;
    info_put_text(info, "role", "master");
    info_put_number(info, "connected_slaves", 0);
    info_put_number(info, "master_repl_offset", engine ? engine_durable_lsn(engine) : 0);
}
