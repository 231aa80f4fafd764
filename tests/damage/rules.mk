# make damage      a long run of random damage to a store's files (TRIALS)
# make full-disk   the full-disk tests on a real file system: a small tmpfs in a namespace of its own

.PHONY: damage full-disk

damage: deps
	+@$(IN_PARALLEL) -s $(OUT)/venn-server $(OUT)/tests/damage/test_damage
	@VENN_TRIALS=$(or $(TRIALS),4000) $(OUT)/tests/damage/test_damage

full-disk: deps
	@$(NEED) mount
	+@$(IN_PARALLEL) -s $(OUT)/venn-server $(OUT)/tests/damage/test_full_disk
	@mkdir -p $(OUT)/small-disk
	@unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=64m tmpfs $(OUT)/small-disk && \
		VENN_SMALL_DISK=$(OUT)/small-disk $(OUT)/tests/damage/test_full_disk'
