# make differential ROUNDS=1000 ORACLE=path/to/redis-server   a long run of the test against Redis

ROUNDS ?= 200

.PHONY: differential

differential: deps
	+@$(IN_PARALLEL) -s $(OUT)/venn-server $(OUT)/tests/differential/test_differential
	VENN_ROUNDS=$(ROUNDS) VENN_ORACLE=$(ORACLE) $(OUT)/tests/differential/test_differential

# A row leaves out the fields that have their usual value.
$(OUT)/obj/tests/differential/%.o: COMPILE += -Wno-missing-field-initializers
