# make failovers   a long run of simulated histories of groups; HISTORIES=N sets their number

.PHONY: failovers

failovers: deps
	+@$(IN_PARALLEL) -s $(OUT)/tests/failover/test_histories
	@VENN_HISTORIES=$(or $(HISTORIES),100000) $(OUT)/tests/failover/test_histories

# The machines stand in for threads, the network and the clock.
SIMULATED_CALLS := clock_steady_ns background_task_start background_task_collect handshake_run poller_add \
	poller_change madvise log_notice log_warning
SIMULATED_GROUPS := $(addprefix $(OUT)/tests/failover/,test_histories test_scenes)
$(SIMULATED_GROUPS): $(call objects,$(addprefix tests/simulation/,frail_*.c lmdb_calls.c steady_clock.c))
$(SIMULATED_GROUPS): LINK += $(foreach name,$(SIMULATED_CALLS),-Xlinker --wrap=$(name))
# For taking safeguards out.
$(OUT)/tests/failover/test_histories: LINK += $(foreach name,log_is_ahead fencing_work own_log_greet,-Xlinker --wrap=$(name))
