# make install     the programs, man pages, manual, configuration and systemd unit; PREFIX and DESTDIR apply
# make uninstall   removes them, but never data or a configuration that was changed
# make deb         build/venn_<version>_<architecture>.deb

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc,$(PREFIX)/etc)
BUILD_PACKAGES += help2man

PROGRAM_NAMES := $(notdir $(PROGRAMS))
MAN_PAGES := $(PROGRAM_NAMES:%=$(OUT)/man/%.1)
PURPOSE_venn-server := a durable set store that speaks the Redis protocol
PURPOSE_venn-backup := back up, restore, rewind and migrate a Venn store
PURPOSE_venn-inspect := look inside a Venn store, a backup or an RDB file

INSTALLER = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' tools/packaging/install.sh

.PHONY: install uninstall deb

$(OUT)/man/%.1: $(OUT)/%
	@command -v help2man >/dev/null || tools/setup/packages.sh report help2man
	@mkdir -p $(@D)
	help2man --no-info --name='$(PURPOSE_$*)' --source='Venn $(VERSION)' --version-string=$(VERSION) -o $@ $<

install: $(PROGRAMS) $(MAN_PAGES)
	@$(INSTALLER) install $(OUT) $(PROGRAM_NAMES)

uninstall:
	@$(INSTALLER) uninstall $(OUT) $(PROGRAM_NAMES)

deb:
	@$(NEED) $(BUILD_PACKAGES) dpkg-dev
	rm -rf $(OUT)/deb
	+@$(IN_PARALLEL) -s install DESTDIR=$(OUT)/deb/debian/venn PREFIX=/usr SYSCONFDIR=/etc
	@tools/packaging/deb.sh $(OUT)/deb $(VERSION)
