$(OUT)/tests/race/test_race: $(call objects,tests/server/storm.c tests/replication/group.c)

# A row leaves out the fields that have their usual value.
$(call objects,tests/race/*.c): COMPILE += -Wno-missing-field-initializers

# One thread runs the model, whose loops would otherwise take longer than the servers do.
$(OUT)/obj/tests/race/model.o: COMPILE += -O2 -fno-sanitize=thread
