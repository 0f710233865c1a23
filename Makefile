# SPDX-License-Identifier: GPL-2.0

define HELP
make demo                 connect a controller in QEMU, with and without PI
make test [T="NAME..."]   run the lint and every test, or the named tests
make kunit                run the KUnit suites alone
make bench [ARGS=--help]  compare the stock driver with ours
make soak [BATCHES=N]     run the heavy handover patterns, up to 15000 batches
make lint                 run the linters alone
make                      build the modules for Debian's kernel
make KDIR=TREE [KSRC=DIR] build them for a built kernel tree, in MO (default: build/modules)
make clean                remove build/; the cache outside the checkout stays
endef

MO ?= build/modules
BATCHES ?= 100
SEED ?= 0

.PHONY: modules demo test kunit bench soak lint clean help

ifdef KDIR
modules:
	@scripts/patch-drivers "$(KDIR)" "$(MO)" $(if $(KSRC),"$(KSRC)")
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" MO="$(abspath $(MO))" modules
else
modules:
	@scripts/modules debian
endif

demo:
	@scripts/vm --kernel debian scripts/guest/demo

test:
	@scripts/test $(T)

kunit:
	@scripts/test kunit

bench:
	@scripts/bench $(ARGS)

soak:
	@scripts/vm --timeout 0 scripts/guest/soak "$(BATCHES)" "$(SEED)"

lint:
	@scripts/lint

clean:
	rm -rf build

help:
	@: $(info $(HELP))
