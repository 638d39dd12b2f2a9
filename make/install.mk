# make install         the programs, man pages, manual and examples, under $(DESTDIR)$(PREFIX)
# make uninstall       removes just those files
# make release         the source archive, $(BUILD)/lockstep-VERSION.tar.gz
# make test-install    builds and installs from that archive and from a clone, and runs an example

PREFIX ?= /usr/local
RELEASE := lockstep-$(shell sed -n 's/.*LOCKSTEP_VERSION "\(.*\)"/\1/p' app/base/version.h)
RELEASED = $(wildcard Makefile *.md LICENSE* .ci .clang-format .clang-tidy .flake8 .gitignore \
                      pyproject.toml app boinc_wrapper config docs examples kernels make python \
                      tests validator)

files_in = $(shell find $(1) -maxdepth 1 -type f ! -name '*.npz*')

# $(call each_installed,ACTION) gives ACTION a folder under the prefix, a mode and the files.
define each_installed
$(call $(1),bin,755,$(PROGRAMS))
$(call $(1),share/man/man1,644,$(wildcard docs/man/*.1))
$(call $(1),share/doc/lockstep,644,$(wildcard README.md))
$(call $(1),share/doc/lockstep/docs,644,$(call files_in,docs))
$(call $(1),share/lockstep,644,app/language/library.wu)
$(call $(1),share/lockstep/examples,644,$(call files_in,examples))
$(call $(1),share/lockstep/config/client,644,$(wildcard config/client/*))
endef
put = $(if $(3),install -D -m $(2) -t "$(DESTDIR)$(PREFIX)/$(1)" $(3))
take = rm -f $(foreach file,$(notdir $(3)),"$(DESTDIR)$(PREFIX)/$(1)/$(file)")

.PHONY: install uninstall release test-install
install: all
	@$(call each_installed,put)
	@echo "Installed under $(DESTDIR)$(PREFIX); the examples are in share/lockstep/examples."

uninstall:
	@$(call each_installed,take)
	@for own in "$(DESTDIR)$(PREFIX)/share/lockstep" "$(DESTDIR)$(PREFIX)/share/doc/lockstep"; do \
	    [ ! -d "$$own" ] || find "$$own" -type d -empty -delete; done

release:
	@mkdir -p $(BUILD)
	@tar --create --gzip --file $(BUILD)/$(RELEASE).tar.gz --transform 's,^,$(RELEASE)/,S' \
	    --sort=name --owner=0 --group=0 --numeric-owner \
	    --exclude=__pycache__ --exclude='.*_cache' $(RELEASED)
	@echo "  TAR   $(BUILD)/$(RELEASE).tar.gz"

test-install: release | $(AFTER_SETUP)
	@MAKE='$(MAKE)' tests/check-install $(BUILD)/$(RELEASE).tar.gz
