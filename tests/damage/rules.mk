# make damage      a long run of random damage to a store's files (TRIALS)
# make full-disk   the full-disk tests on a real file system: a small tmpfs in a namespace of its own

.PHONY: damage full-disk

damage: deps
	+@$(IN_PARALLEL) -s $(OUT)/venn-server $(OUT)/tests/damage/test_damage
	@VENN_TRIALS=$(or $(TRIALS),4000) $(OUT)/tests/damage/test_damage

SMALL_DISK_TESTS := $(addprefix $(OUT)/tests/damage/test_,full_disk bounded_log full_replica stuck_store)

full-disk: deps
	@$(NEED) mount
	+@$(IN_PARALLEL) -s $(PROGRAMS) $(SMALL_DISK_TESTS)
	@mkdir -p $(OUT)/small-disk
	@unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=64m tmpfs $(OUT)/small-disk && \
		for test in $(SMALL_DISK_TESTS); do VENN_SMALL_DISK=$(OUT)/small-disk $$test || exit; done'
