$(OUT)/tests/inspect/test_activity: $(call objects,$(patsubst %,tools/inspect/%.c,activity catalog changes text))
