# make lint     checks formatting, layering, links, shell scripts, and runs clang-tidy
# make tidy     clang-tidy alone; FILES="a.c b.c" picks files
# make format   rewrites the C files in the project's format

sources = $(shell find src storage tools tests -name '$(1)' | sort)
FILES = $(call sources,*.c)

.PHONY: lint tidy format lint-packages

lint: lint-packages
	@clang-format --dry-run --Werror $(call sources,*.[ch])
	+@$(IN_PARALLEL) -s $(CORE) $(SERVER) $(call objects_under,tools/*)
	@tools/lint/layering.sh $(OUT)/obj
	@tools/lint/links.sh
	@shellcheck .ci/run $(call sources,*.sh)
	+@$(MAKE) tidy

# The analyzer's default depth takes ten times as long, which CI does not have.
tidy: lint-packages
	@printf '%s\n' $(filter %.c,$(FILES)) | xargs -P $(JOBS) -I FILE clang-tidy --quiet FILE -- $(PREPROCESS) \
		-DVENN_BUILD_DIRECTORY='"$(OUT)"' -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=10000

format: lint-packages
	@clang-format -i $(call sources,*.[ch])

lint-packages: deps
	@$(NEED) clang-format clang-tidy shellcheck
