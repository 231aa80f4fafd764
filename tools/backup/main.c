#include "tools/backup/verbs.h"

#define SELECTING                                                                                            \
    (CLI_OPTION(OPTION_MATCH) | CLI_OPTION(OPTION_DROP_DEADLINES) |                                          \
     CLI_OPTION(OPTION_DROP_MEMBER_DEADLINES) | CLI_OPTION(OPTION_SKIP_UNSUPPORTED))
#define REWINDING (CLI_OPTION(OPTION_UNTIL) | CLI_OPTION(OPTION_UNTIL_LSN) | CLI_OPTION(OPTION_POINT))

static const struct cli_verb verbs[] = {
    {"create", "SOURCE BACKUP", "add a point to BACKUP, copying only what is new",
     CLI_OPTION(OPTION_NO_HISTORY) | CLI_OPTION(OPTION_NEW_STORE) | CLI_OPTION(OPTION_SKIP_UNSUPPORTED),
     run_create},
    {"list", "SOURCE", "show the points and ranges that can be restored", 0, run_list},
    {"verify", "SOURCE", "check every checksum, then load the newest state", 0, run_verify},
    {"prune", "BACKUP", "remove all but the newest points", CLI_OPTION(OPTION_KEEP), run_prune},
    {"restore", "SOURCE NEW_DIR", "make a data directory, as of any retained moment", SELECTING | REWINDING,
     run_restore},
    {"salvage", "SOURCE NEW_DIR", "copy what damage has left, and report the loss",
     CLI_OPTION(OPTION_STOP_AT_GAP), run_salvage},
    {"import", "SOURCE NEW_DIR", "make a data directory of Redis's or Valkey's files", SELECTING,
     run_restore},
    {"export", "SOURCE FILE.rdb", "write a file that Redis and Valkey load",
     SELECTING | REWINDING | CLI_OPTION(OPTION_FOR), run_export},
    {0},
};

static const struct cli_option options[OPTION_COUNT + 1] = {
    [OPTION_UNTIL] =
        {"until", "TIME",
         "the data as it was then: ISO 8601, in local time\nif it has no zone, or an age such as 10m"},
    [OPTION_UNTIL_LSN] = {"until-lsn", "N", "the data just after the write with that LSN"},
    [OPTION_POINT] = {"point", "N", "use that point of a backup, as list numbers them"},
    [OPTION_MATCH] = {"match", "GLOB", "only the keys that match, as in KEYS"},
    [OPTION_DROP_DEADLINES] = {"drop-deadlines", NULL, "keep every key and member, with no deadline"},
    [OPTION_DROP_MEMBER_DEADLINES] =
        {"drop-member-deadlines", NULL,
         "members and fields that have not expired lose\ntheir deadlines; keys keep theirs"},
    [OPTION_SKIP_UNSUPPORTED] = {"skip-unsupported", NULL,
                                 "leave out Redis's streams, modules,\nfunctions and databases above 15"},
    [OPTION_FOR] =
        {"for", "SERVER",
         "export: any (the default), or redis-7.4 or\nvalkey-9, which take deadlines of hash fields"},
    [OPTION_NO_HISTORY] = {"no-history", NULL, "create: copy only what the newest state needs"},
    [OPTION_NEW_STORE] = {"new-store", NULL,
                          "create: go on although SOURCE is another store\nthan before, as after a restore"},
    [OPTION_KEEP] = {"keep", "N", "prune: how many points stay"},
    [OPTION_STOP_AT_GAP] = {"stop-at-gap", NULL, "salvage: apply no write that follows a lost one"},
};

static const struct cli_program program = {
    "venn-backup",
    "Backs up, restores, rewinds and migrates a Venn store.\n\n"
    "A SOURCE is a data directory (its server stopped or running), a backup, or\n"
    "Redis's data: an RDB file, an append-only file, its manifest, or their\n"
    "directory. It is never changed. Output appears whole or not at all, and never\n"
    "over existing data.",
    verbs,
    options,
    "Examples:\n"
    "  venn-backup create /var/lib/venn /backups/venn\n"
    "  venn-backup prune /backups/venn --keep 14\n"
    "  venn-backup restore /backups/venn ./restored\n"
    "  venn-backup restore /var/lib/venn ./before --until 10m --match 'user:*'\n"
    "  venn-backup import dump.rdb ./venn-data\n"
    "  venn-backup import /var/lib/redis/appendonlydir ./venn-data\n"
    "\n"
    "Exit status:\n"
    "  0  done\n"
    "  1  failed or refused\n"
    "  2  the command line is wrong",
};

int main(int count, char **arguments)
{
    return cli_main(&program, count, arguments);
}
