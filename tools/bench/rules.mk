# make bench                         every row, against the peers that are found
# make bench PEERS="a/redis-server b/valkey-server" SCALE=10 ROWS="memory algebra"
# make bench INTEGER_SETS=folder CROARING=lib/libroaring.so
# build/venn-bench --help has the rest.

BENCH := $(call objects_under,tools/bench)
SCALE ?= 1

.PHONY: bench

bench: deps
	+@$(IN_PARALLEL) -s all $(OUT)/venn-bench
	@set -f; $(OUT)/venn-bench --venn $(OUT)/venn-server --scale $(SCALE) $(addprefix --peer ,$(PEERS)) \
		$(addprefix --integer-sets ,$(INTEGER_SETS)) $(addprefix --croaring ,$(CROARING)) $(ROWS)

$(OUT)/venn-bench: $(BENCH) $(HARNESS) $(call objects_under,src/base)
	$(CC) $(LINK) $^ $(LDLIBS) -ldl -o $@

# A row leaves out the fields that have their usual value.
$(BENCH): COMPILE += -Wno-missing-field-initializers

test-programs: $(OUT)/venn-bench
