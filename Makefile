# make          builds the programs, and installs nothing
# make deps     installs the Debian packages that building and testing need
# make run      starts the server; ARGS="--port 7000" passes flags
#
# Folders under tests/ and tools/ add their own targets in a rules.mk. Everything is written under
# build/. VARIANT=asan or VARIANT=tsan builds with sanitizers, in a folder of its own.

VERSION := 0.2.0~dev
VARIANT ?=
OUT := build$(if $(VARIANT),/$(VARIANT))
JOBS := $(shell nproc)
MAKEFLAGS += --no-builtin-rules --no-print-directory

LIBRARIES := lmdb libzstd libxxhash liblzf libmd lua5.1 lua5.1-cjson lua5.1-bitop jansson
BUILD_PACKAGES := gcc libc6-dev pkg-config liblmdb-dev libzstd-dev libxxhash-dev liblzf-dev libmd-dev \
	liblua5.1-0-dev lua-cjson-dev lua-bitop-dev libjansson-dev
TEST_PACKAGES := libcmocka-dev redis-tools

# In a recipe, `$(NEED) PACKAGE...` installs those that are missing.
NEED := tools/setup/packages.sh install
# In a recipe, `+$(IN_PARALLEL) TARGET...` makes them on every core.
IN_PARALLEL = $(MAKE) $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(JOBS))

# Sanitizers make gcc see uninitialized values where there are none.
SANITIZE := -O1 -g1 -fno-sanitize-recover=all -fno-omit-frame-pointer -Wno-maybe-uninitialized
# Only the server is optimized across files, which takes seconds at each link.
OPTIMIZE_ := -O2 -g -flto=auto -ffat-lto-objects
OPTIMIZE_asan := $(SANITIZE) -fsanitize=address,undefined
OPTIMIZE_tsan := $(SANITIZE) -fsanitize=thread
OPTIMIZE_fuzz := $(SANITIZE) -fsanitize=address,undefined,fuzzer-no-link
# WERROR= lets a compiler with new warnings go on. Those who only build or run need not ask.
WERROR ?= $(if $(filter-out all deps run install deb bench performance,$(MAKECMDGOALS)),-Werror)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Each asks once, when a recipe first needs it, which is after `deps` has installed the libraries.
library_flags = $(shell pkg-config --$(1) $(LIBRARIES) 2>/dev/null)
INCLUDES = $(eval INCLUDES := $(patsubst -I%,-isystem %,$(call library_flags,cflags)))$(INCLUDES)
LDLIBS = $(eval LDLIBS := -Xlinker --as-needed $(call library_flags,libs) -lm)$(LDLIBS)
PREPROCESS = -std=c11 -D_GNU_SOURCE -DVENN_VERSION='"$(VERSION)"' -Isrc -I. $(INCLUDES) $(CPPFLAGS)
# A logged ZUNIONSTORE must give the same scores on every machine, so no fused multiply-add.
COMPILE = $(PREPROCESS) $(WARNINGS) $(OPTIMIZE_$(VARIANT)) -ffp-contract=off -pthread $(CFLAGS)
LINK = $(OPTIMIZE_$(VARIANT)) $(if $(filter-out %/venn-server,$@),-fno-lto) -ffp-contract=off -pthread $(LDFLAGS)

objects = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard $(1)))
# Of the files in these folders, and in their own folders.
objects_under = $(call objects,$(foreach folder,$(1),$(folder)/*.c $(folder)/*/*.c))
CORE := $(call objects_under,src/base storage src/heap src/structures src/types src/engine src/rdb src/commands \
	src/types/set/algebra)
SERVER := $(sort $(call objects_under,src/server src/server/replication))
TOOLS_COMMON := $(call objects_under,tools/common)
HARNESS := $(call objects,tools/harness/*.c)
TOOLS := $(OUT)/venn-backup $(OUT)/venn-inspect
PROGRAMS := $(OUT)/venn-server $(TOOLS)

.PHONY: all deps run clean libraries-present
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

deps:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)

run: deps
	+@$(IN_PARALLEL) -s all
	$(OUT)/venn-server $(ARGS)

clean:
	rm -rf build

libraries-present:
	@{ command -v $(firstword $(CC)) && pkg-config --exists $(LIBRARIES); } >/dev/null 2>&1 || \
		tools/setup/packages.sh report $(BUILD_PACKAGES)

$(OUT)/obj/%.o: %.c | libraries-present
	@mkdir -p $(@D)
	$(CC) $(COMPILE) -MMD -MP -c $< -o $@

$(OUT)/%.a:
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcsT $@ $^

$(OUT)/venn-server: $(SERVER) $(CORE)
	$(CC) $(LINK) $^ $(LDLIBS) -o $@

$(TOOLS): $(OUT)/venn-%: $$(call objects_under,tools/$$*) $(TOOLS_COMMON) $(CORE)
	$(CC) $(LINK) $^ $(LDLIBS) -o $@

# The files of a Debian package, for a test that must not install it because it is a service.
build/packages/%:
	@tools/setup/packages.sh unpack $* $@

include tests/rules.mk $(wildcard tests/*/rules.mk tools/*/rules.mk)
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
