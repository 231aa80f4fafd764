# A row leaves out the fields that have their usual value.
$(OUT)/obj/tests/server/storm.o: COMPILE += -Wno-missing-field-initializers
