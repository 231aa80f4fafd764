$(OUT)/tests/inspect/test_activity: $(call objects,$(patsubst %,tools/inspect/%.c,report/activity keys/catalog log/changes output/text))
