# make released-store   writes tests/released/$(VERSION)/files.tar.gz from the commands.txt beside it, once

RECORDER := $(OUT)/tests/released/recorder
RELEASED_FILES := tests/released/$(VERSION)/files.tar.gz

.PHONY: released-store

released-store: deps
	@test ! -e $(RELEASED_FILES) || { echo "$(RELEASED_FILES) exists, and is never made again." >&2; false; }
	+@$(IN_PARALLEL) -s all $(RECORDER)
	$(RECORDER) $(dir $(RELEASED_FILES))commands.txt $(RELEASED_FILES)

$(RECORDER): $(OUT)/obj/tests/released/recorder.o $(OUT)/libsupport.a $(OUT)/libvenn.a
	@mkdir -p $(@D)
	$(CC) $(LINK) $^ $(LDLIBS) -lcmocka -o $@
