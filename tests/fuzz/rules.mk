# make fuzz   runs each tests/fuzz/fuzz_<target>.c under libFuzzer for FUZZ_SECONDS; ONLY picks targets
#
# It starts from tests/fuzz/corpus/<target>/ and adds what it learns to build/fuzz/corpus/<target>/. An
# input that crashes is written to the former, where `make test` replays it from then on.

FUZZ_SECONDS ?= 60
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(filter tests/fuzz/fuzz_%.c,$(PICKED)))

.PHONY: fuzz

fuzz: deps
	@$(NEED) clang libclang-rt-dev
	+@$(IN_PARALLEL) -s VARIANT=fuzz CC=clang $(addprefix fuzz-,$(FUZZ_TARGETS))

ifeq ($(VARIANT),fuzz)
# gcc is the judge of warnings. libFuzzer's main comes before the one in replay.c.
WARNINGS := -w
LINK += -fsanitize=fuzzer
endif

fuzz-%: $(OUT)/tests/fuzz/fuzz_%
	@mkdir -p $(OUT)/corpus/$* tests/fuzz/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -entropic=0 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=tests/fuzz/corpus/$*/ $(FUZZ_FLAGS) $(OUT)/corpus/$* tests/fuzz/corpus/$*
