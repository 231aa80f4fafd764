# make test              builds and runs every test; ONLY="storage test_set" picks by part of the path
# make test-sanitizers   them under ASan and UBSan, and THREADED_TESTS under TSan, but for the slowest
#
# tests/<area>/test_<topic>.c is a cmocka program. It may use the other files of its folder and of
# tests/support. A <name>_shim.c becomes a library for LD_PRELOAD.

TEST_SOURCES := $(wildcard tests/*/test_*.c tests/fuzz/fuzz_*.c)
SHIM_SOURCES := $(wildcard tests/*/*_shim.c)
THREADED_TESTS := tests/crash/ tests/engine/ tests/race/test_race tests/replication/ \
	tests/server/ tests/storage/ tests/types/test_view_threads \
	tests/base/test_workers tests/base/test_radix_sort tests/types/test_set_algebra tests/types/test_zset_algebra

# These are slow under a sanitizer, and reach little there that others do not. `make test VARIANT=...` runs them too.
SLOW_UNDER_ASAN := tests/bench/ test_bounded_log test_full_replica test_stuck_store test_undo_model
SLOW_UNDER_TSAN := tests/server/test_memory test_deadline_model test_record_sizes test_streaming test_scheduler \
	test_limits test_churn

having = $(foreach source,$(TEST_SOURCES),$(if $(strip \
	$(foreach part,$(1),$(findstring $(part),$(source)))),$(source)))
PICKED := $(filter-out $(call having,$(EXCEPT)),$(if $(ONLY),$(call having,$(ONLY)),$(TEST_SOURCES)))
TESTS := $(patsubst %.c,$(OUT)/%,$(PICKED))
helpers = $(call objects,$(filter-out $(TEST_SOURCES) $(SHIM_SOURCES),$(wildcard $(1)/*.c)))

.PHONY: test test-programs test-sanitizers

test: deps
	+@$(IN_PARALLEL) -s test-programs
	@tests/run.sh $(TESTS)

test-programs: $(PROGRAMS) $(TESTS) $(patsubst %.c,$(OUT)/%.so,$(SHIM_SOURCES))

test-sanitizers:
	+@VENN_HISTORIES=100 $(MAKE) test VARIANT=asan EXCEPT="$(SLOW_UNDER_ASAN)"
	+@$(MAKE) test VARIANT=tsan ONLY="$(THREADED_TESTS)" EXCEPT="$(SLOW_UNDER_TSAN)"

$(OUT)/libvenn.a: $(CORE) $(TOOLS_COMMON) $(filter-out %/main.o,$(SERVER))
$(OUT)/libsupport.a: $(call helpers,tests/support) $(HARNESS)
$(OUT)/obj/tests/support/test.o: COMPILE += -DVENN_BUILD_DIRECTORY='"$(OUT)"'

# Archives, so that a test links only what it uses.
TEST_FOLDERS := $(sort $(patsubst %/,%,$(dir $(TEST_SOURCES))))
$(foreach folder,$(TEST_FOLDERS),$(eval $(OUT)/$(folder)/helpers.a: $(call helpers,$(folder))))

$(patsubst %.c,$(OUT)/%,$(TEST_SOURCES)): $(OUT)/%: $(OUT)/obj/%.o $$(@D)/helpers.a $(OUT)/libsupport.a \
		$(OUT)/libvenn.a
	$(CC) $(LINK) $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS) -lcmocka -o $@

$(OUT)/%_shim.so: %_shim.c
	@mkdir -p $(@D)
	$(CC) $(PREPROCESS) $(WARNINGS) -O2 -shared -fPIC $< -ldl -o $@
