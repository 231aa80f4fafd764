# make test-install   checks that the package, and an installation from a fresh clone of the last commit,
#                     work outside the checkout. It installs nothing into the system.
# make test-bare      as root: makes a bare Debian, and tries the README's two commands there on a clone of the
#                     last commit. SUITE=bookworm picks the release, and MIRROR= where it comes from.

.PHONY: test-install test-bare
SUITE := trixie

test-install: deps
	@$(NEED) git
	+@$(MAKE) deb
	@tests/install/check.sh $(OUT)/venn_$(VERSION)_*.deb $(PROGRAM_NAMES)

test-bare:
	@$(NEED) git debootstrap
	rm -rf --one-file-system build/bare && mkdir -p build/bare
	debootstrap --variant=minbase --include=make $(SUITE) build/bare $(MIRROR) >build/bare.log
	@tests/install/bare.sh build/bare
	rm -rf --one-file-system build/bare
