# make test-install   checks that the package, and an installation from a fresh clone of the last commit,
#                     work outside the checkout. It installs nothing into the system.

.PHONY: test-install

test-install: deps
	@$(NEED) git
	+@$(MAKE) deb
	@tests/install/check.sh $(OUT)/venn_$(VERSION)_*.deb $(PROGRAM_NAMES)
