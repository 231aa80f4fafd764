# make simulation   a long run of power cuts (CUTS), and of failed calls (ROUNDS workloads, each call in turn)
#                   and of cuts in each of a full copy, a backup and a restore (OPERATION_CUTS)

.PHONY: simulation

simulation: deps
	+@$(IN_PARALLEL) -s $(OUT)/tests/simulation/test_power_cuts $(OUT)/tests/simulation/test_operations
	@VENN_CUTS=$(or $(CUTS),100000) VENN_FAILURE_ROUNDS=$(or $(ROUNDS),8) $(OUT)/tests/simulation/test_power_cuts \
		2>$(OUT)/simulation.log || { tail -n 20 $(OUT)/simulation.log; false; }
	@VENN_OPERATION_CUTS=$(or $(OPERATION_CUTS),20000) $(OUT)/tests/simulation/test_operations \
		2>>$(OUT)/simulation.log || { tail -n 20 $(OUT)/simulation.log; false; }

$(OUT)/tests/simulation/test_interleavings: LINK += -Wl,--wrap=store_append,--wrap=store_append_buffer
$(OUT)/tests/simulation/test_machines: LINK += -Wl,--wrap=clock_steady_ns
$(OUT)/tests/simulation/test_rewinds: $(call objects,tests/storage/rig.c)

# It runs venn-backup's verbs, whose calls go to tool_calls.c.
TOOL_CALLS := disk_or_system thread_start getentropy clock_gettime open openat close fsync flock stat lstat fstat \
	mkdir rmdir rename renameat unlinkat scandirat
$(OUT)/tests/simulation/test_operations: $(filter-out %/main.o,$(call objects_under,tools/backup))
$(OUT)/tests/simulation/test_operations: LINK += $(foreach name,clock_steady_ns $(TOOL_CALLS),-Xlinker --wrap=$(name))
