# make simulation   a long run of power cuts (CUTS), and of failed calls (ROUNDS workloads, each call in turn)

.PHONY: simulation

simulation: deps
	+@$(IN_PARALLEL) -s $(OUT)/tests/simulation/test_power_cuts
	@VENN_CUTS=$(or $(CUTS),100000) VENN_FAILURE_ROUNDS=$(or $(ROUNDS),8) $(OUT)/tests/simulation/test_power_cuts \
		2>$(OUT)/simulation.log || { tail -n 20 $(OUT)/simulation.log; false; }

$(OUT)/tests/simulation/test_interleavings: LINK += -Wl,--wrap=store_append,--wrap=store_append_buffer
$(OUT)/tests/simulation/test_machines: LINK += -Wl,--wrap=clock_steady_ns
$(OUT)/tests/simulation/test_rewinds: $(call objects,tests/storage/rig.c)
