/* What the table of ops calls to make each kind of change again. */
#pragma once

#include "engine/changes/change.h"

/* key_changes.c */
change_replay replay_key_delete;
change_replay replay_key_deadline;
change_replay replay_key_move_or_copy;
change_replay replay_key_flush;
change_replay replay_key_swap;

/* string_changes.c */
change_replay replay_string_set;
change_replay replay_string_write;
change_replay replay_string_combine;
change_replay replay_string_raise;
change_replay replay_string_merge;

/* list_changes.c */
change_replay replay_list_push;
change_replay replay_list_pop;
change_replay replay_list_put;
change_replay replay_list_trim;
change_replay replay_list_remove;

/* set_changes.c */
change_replay replay_set_change;

/* zset_changes.c */
change_replay replay_zset_add;
change_replay replay_zset_remove;
change_replay replay_zset_remove_ranks;
change_replay replay_zset_store_ranks;
change_replay replay_zset_weighted;
change_replay replay_zset_difference;

/* hash_changes.c */
change_replay replay_hash_set;
change_replay replay_hash_update;
change_replay replay_hash_remove;

/* member_deadline_changes.c */
change_replay replay_member_deadlines;
change_replay replay_member_remove;
change_replay replay_member_expired_until;

/* value_changes.c */
change_replay replay_value_change;
