# make docs   rewrites the tables of docs/commands.md and docs/settings.md from the code

.PHONY: docs

docs: $(OUT)/tests/admin/test_manual $(OUT)/venn-server
	VENN_WRITE_DOCS=1 $<
