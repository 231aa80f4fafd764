# A row leaves out the fields that have their usual value.
$(OUT)/obj/tests/server/storm.o: COMPILE += -Wno-missing-field-initializers

STEPPED_CALLS := job_run set_algebra_estimate set_algebra_count set_algebra_build value_copy

$(OUT)/tests/server/stepping-server: $(OUT)/obj/tests/server/stepping_server.o $(SERVER) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(LINK) $(foreach name,$(STEPPED_CALLS),-Xlinker --wrap=$(name)) $^ $(LDLIBS) -o $@

$(addprefix $(OUT)/tests/,server/test_jobs server/test_pause race/test_race): | $(OUT)/tests/server/stepping-server
