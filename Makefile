# SPDX-License-Identifier: GPL-2.0

define HELP
make demo                   connect a controller in QEMU, with and without PI
make test [T="NAME..."]     run the lint and every test, or the named tests
make kunit                  run the KUnit suites alone
make lint                   run the linters alone
make bench [ARGS=--help]    compare the stock drivers with ours
make parity [SEED=N]        find where ours do worse than the stock drivers, on two guests
            [SCENARIOS=N]
make soak [T=...] [SEED=N]  run the stress tests and the parity tester at full size
make soak ENGINE=software   the same with that pi_engine at both ends
make soak BATCHES=N         run the heavy handover patterns alone, up to 15000 batches
make fuzz [FUZZ_SECONDS=N]  fuzz the parsers and the PI engine, with cargo-fuzz
make test-install [T=...]   test the packages, DKMS and the kernel series, and boot arm64

LINUX=SERIES picks a kernel from scripts/config/series for any of these, and
KSRC=DIR builds one from your own source tree instead.

make                        build the modules for Debian's kernel, and the tools
make KDIR=TREE [KSRC=DIR]   build the modules for a built kernel tree, in MO
make install, uninstall     PARTS (host tools; or target, lab), with DESTDIR and PREFIX
make deb                    build the Debian packages, in build/deb
make series                 write the patch series for a kernel tree, in build/series
make port KSRC=DIR          report which patches and modules suit another kernel
make docs                   build the manual, in build/html
make clean                  remove build/; the cache outside the checkout stays
endef

MO ?= build/modules
PARTS ?= host tools
FUZZ_SECONDS ?= 60

.PHONY: modules demo test kunit lint bench parity soak fuzz test-install install uninstall deb series port docs clean help

ifdef KDIR
modules:
	@scripts/make/prepare "$(KDIR)" "$(MO)" $(if $(KSRC),"$(KSRC)")
	$(MAKE) -C "$(KDIR)" M="$(abspath $(MO))" MO="$(abspath $(MO))" \
		$$(grep -sh ^CONFIG_RUSTC_VERSION= "$(MO)/runtime/auto.conf") modules
	@scripts/make/check-layouts "$(KDIR)" "$(MO)"
else
modules:
	@stage=$$(scripts/make/modules debian) && install -D -m 644 -t "$(MO)" ".$${stage#/src}"/updates/*.ko
	@scripts/make/tools
endif

# These build only what is missing, so that `make && sudo make install` works.
$(MO)/nvme_rdma_pi.ko:
	$(MAKE) modules

build/bin/rxe_cfg:
	@scripts/make/tools

install: $(if $(filter host target lab,$(PARTS)),$(MO)/nvme_rdma_pi.ko) $(if $(filter tools,$(PARTS)),build/bin/rxe_cfg)
install uninstall:
	@MO="$(MO)" scripts/make/install $@ $(PARTS)

deb series:
	@scripts/release/$@

port:
	@scripts/check/port

fuzz:
	@FUZZ_SECONDS="$(FUZZ_SECONDS)" scripts/check/fuzz

docs:
	@scripts/in-root sphinx-build -q -W -d build/doctrees Documentation build/html

test-install:
	@scripts/check/test-install $(T)

demo:
	@scripts/vm --kernel debian scripts/guest/demo

test:
	@scripts/test $(T)

kunit:
	@scripts/test kunit patterns stale-keys

bench:
	@scripts/bench $(ARGS)

parity:
	@scripts/parity $(if $(SCENARIOS),--scenarios "$(SCENARIOS)") $(ARGS)

soak:
	@scripts/test --soak $(or $(T),$(if $(BATCHES),patterns))

lint:
	@scripts/lint

clean:
	rm -rf build

help:
	@: $(info $(HELP))
