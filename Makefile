# Everything is written under build/. VARIANT=asan or VARIANT=tsan builds with sanitizers, in a
# folder of its own.

VERSION := 0.1.0
VARIANT ?=
OUT := build$(if $(VARIANT),/$(VARIANT))

OPTIMIZE_ := -O2 -g
OPTIMIZE_asan := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
OPTIMIZE_tsan := -O1 -g1 -fsanitize=thread
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
LIBRARIES := lmdb libzstd libxxhash liblzf lua5.1
PREPROCESS := -std=c11 -D_GNU_SOURCE -DVENN_VERSION='"$(VERSION)"' -Isrc -I. \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
# A logged ZUNIONSTORE must give the same scores on every machine, so no fused multiply-add.
COMPILE := $(PREPROCESS) $(WARNINGS) $(OPTIMIZE_$(VARIANT)) -ffp-contract=off -pthread $(CFLAGS)
LINK := $(OPTIMIZE_$(VARIANT)) -pthread $(LDFLAGS)
LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lm

objects = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard $(1)))
CORE := $(call objects,src/base/*.c storage/*.c src/structures/*.c src/types/*.c src/engine/*.c src/rdb/*.c)
SERVER := $(call objects,src/commands/*.c src/server/*.c src/server/*/*.c)

.PHONY: all clean
.SECONDARY:
all: $(OUT)/venn-server

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) -MMD -MP -c $< -o $@

$(OUT)/venn-server: $(SERVER) $(CORE)
	$(CC) $(LINK) $^ $(LDLIBS) -o $@

$(OUT)/libvenn.a: $(CORE) $(filter-out %/main.o,$(SERVER))
	rm -f $@ && $(AR) rcsT $@ $^

$(OUT)/libsupport.a: $(call objects,tests/support/*.c)
	rm -f $@ && $(AR) rcsT $@ $^

$(OUT)/tests/%: $(OUT)/obj/tests/%.o $(OUT)/libsupport.a $(OUT)/libvenn.a
	@mkdir -p $(@D)
	$(CC) $(LINK) $^ $(LDLIBS) -lcmocka -o $@

clean:
	rm -rf build

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
