# make bench                         every row, against the peers that are found
# make bench PEERS="a/redis-server b/valkey-server" SCALE=10 ROWS="memory algebra"
# make bench INTEGER_SETS=folder CROARING=lib/libroaring.so
# make performance INTEGER_SETS=folder   rewrites the figures of docs/performance.md and README.md, and the chart
# build/venn-bench --help has the rest.

BENCH := $(call objects_under,tools/bench)
SCALE ?= 1
RUN_BENCH = $(OUT)/venn-bench --venn $(OUT)/venn-server $(addprefix --peer ,$(PEERS)) \
	$(addprefix --integer-sets ,$(INTEGER_SETS)) $(addprefix --croaring ,$(CROARING))

.PHONY: bench performance bench-programs

bench: bench-programs
	@set -f; $(RUN_BENCH) --scale $(SCALE) $(ROWS)

performance: bench-programs
	@$(RUN_BENCH) --manual .

bench-programs: deps
	+@$(IN_PARALLEL) -s all $(OUT)/venn-bench

$(OUT)/venn-bench: $(BENCH) $(HARNESS) $(call objects_under,src/base)
	$(CC) $(LINK) $^ $(LDLIBS) -ldl -o $@

# A row leaves out the fields that have their usual value.
$(BENCH): COMPILE += -Wno-missing-field-initializers

$(OUT)/tests/bench/test_figures: $(filter-out %/main.o,$(BENCH))

test-programs: $(OUT)/venn-bench
