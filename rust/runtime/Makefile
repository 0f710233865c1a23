# SPDX-License-Identifier: GPL-2.0
#
# Builds the private runtime: `core`, and the part of the `kernel` crate that the modules use. Each
# module links its own copy, and so needs neither CONFIG_RUST nor the kernel's Rust metadata.
#
# scripts/make/prepare has put the runtime's source in $(runtime), laid out as in Linux's own tree and
# trimmed by patches/runtime. The kernel's Makefile still chooses the flags for code generation.

runtime := $(abspath $(obj))/runtime
libs := $(obj)/runtime/rust
kernel_crate := $(libs)/kernel
runtime_objects := $(addprefix runtime/rust/,core.o compiler_builtins.o ffi.o pin_init.o bindings.o kernel.o) \
	rust/runtime/helpers.o

# Kbuild's command for the modules' own crates names files that only a kernel with Rust has.
own_target := $(if $(CONFIG_X86_64),$(runtime)/target.json)
override rust_flags = $(filter-out --target=%.json -Coverflow-checks=%,$(_rust_flags)) $(modkern_rustflags) \
	$(addprefix --target=,$(own_target)) -Coverflow-checks=y @$(runtime)/rustc_cfg \
	-Zunstable-options --crate-type rlib --sysroot=/dev/null -L $(libs) --emit=dep-info=$(depfile)
features := arbitrary_self_types,generic_arg_infer,used_with_arg
override rust_common_cmd = RUST_MODFILE=$(modfile) $(RUSTC_OR_CLIPPY) $(rust_flags) \
	-Zallow-features=$(features) -Zcrate-attr=no_std -Zcrate-attr='feature($(features))' \
	--extern pin_init --extern kernel --out-dir $(dir $@)

# The procedural macros and their libraries run in the compiler, and only briefly. So they are not
# optimised, which would take longer than it saves.
quiet_cmd_runtime_host = RUSTC H $@
      cmd_runtime_host = $(RUSTC) --edition=$(or $(edition),2021) --cap-lints=allow -L $(libs) \
	--crate-name $(name) --crate-type $(type) $(flags) @$(runtime)/rustc_cfg -o $@ $<

# $(call host-crate,NAME,rlib|proc-macro,ROOT_FILE,LIBRARIES,FLAGS)
define host-crate
host_$(1) := $(libs)/lib$(1).$(if $(filter rlib,$(2)),rlib,so)
targets += $$(host_$(1):$(obj)/%=%)
$$(host_$(1)): private name := $(1)
$$(host_$(1)): private type := $(2)
$$(host_$(1)): private flags := $(addprefix --extern ,proc_macro $(4)) $(5)
$$(host_$(1)): $(libs)/$(3) $(foreach lib,$(4),$$(host_$(lib))) FORCE
	+$$(call if_changed,runtime_host)
endef

with = $(patsubst %,--cfg 'feature="%"',$(1))
pin_init_flags := --cfg kernel --cfg USE_RUSTC_FEATURES
$(eval $(call host-crate,proc_macro2,rlib,proc-macro2/lib.rs,,$(call with,proc-macro) --cfg wrap_proc_macro \
	$(if $(call rustc-min-version,108800),--cfg proc_macro_span_file --cfg proc_macro_span_location)))
$(eval $(call host-crate,quote,rlib,quote/lib.rs,proc_macro2,$(call with,proc-macro)))
$(host_quote): private edition := 2018
$(eval $(call host-crate,syn,rlib,syn/lib.rs,proc_macro2 quote, \
	$(call with,clone-impls derive full parsing printing proc-macro visit visit-mut)))
$(eval $(call host-crate,macros,proc-macro,macros/lib.rs,proc_macro2 quote syn))
$(eval $(call host-crate,pin_init_internal,proc-macro,pin-init/internal/src/lib.rs,proc_macro2 quote syn,$(pin_init_flags)))

# The target specification carries the kernel's mitigations, such as retpolines.
quiet_cmd_runtime_target = TARGET  $@
      cmd_runtime_target = $(RUSTC) --edition=2021 --cap-lints=allow -o $(basename $@) $< && \
	$(basename $@) <$(runtime)/auto.conf >$@
targets += runtime/target.json
$(obj)/runtime/target.json: $(obj)/runtime/scripts/generate_rust_target.rs $(obj)/runtime/auto.conf FORCE
	$(call if_changed,runtime_target)

quiet_cmd_runtime_bindgen = BINDGEN $@
      cmd_runtime_bindgen = $(BINDGEN) $< $(flags) --rust-target 1.85 --use-core --ctypes-prefix ffi \
	--with-derive-default --no-debug '.*' --no-layout-tests --no-doc-comments --formatter none \
	-o $@ -- $(module_bindgen_flags) -I$(libs); sed -Ei $(fixes) $@

generated := $(libs)/bindings/bindings_generated.rs $(libs)/bindings/bindings_helpers_generated.rs
targets += $(generated:$(obj)/%=%)
$(word 1,$(generated)): private flags = $(shell sed '/^$(pound)/d' $(src)/rust/runtime/bindgen_parameters)
$(word 1,$(generated)): private fixes := 's/\bRUST_CONST_HELPER_//g'
$(word 1,$(generated)): $(src)/rust/runtime/bindings.h $(src)/rust/runtime/bindgen_parameters FORCE
	$(call if_changed_dep,runtime_bindgen)
$(word 2,$(generated)): private flags := --blocklist-type '.*' --allowlist-function 'rust_helper_.*'
$(word 2,$(generated)): private fixes = 's/pub fn (rust_helper_(\w+))/$(pound)[link_name = "\1"] pub fn \2/g'
$(word 2,$(generated)): $(src)/rust/runtime/helpers.c FORCE
	$(call if_changed_dep,runtime_bindgen)

CFLAGS_rust/runtime/helpers.o += -I$(libs) -Wno-missing-prototypes -Wno-missing-declarations

quiet_cmd_runtime_crate = RUSTC L $@
      cmd_runtime_crate = OBJTREE=$(runtime) $(RUSTC) $(filter-out $(if $(edition),--edition=%),$(rust_flags)) \
	$(addprefix --edition=,$(edition)) --cap-lints=allow $(flags) --crate-name $(basename $(@F)) \
	--emit=obj=$@ --emit=metadata=$(@D)/lib$(basename $(@F)).rmeta $< \
	$(if $(edits),; $(OBJCOPY) $(edits) $@) $(cmd_objtool)

# $(call runtime-crate,NAME,ROOT_FILE,LIBRARIES,FURTHER_PREREQUISITES)
define runtime-crate
targets += runtime/rust/$(1).o
$(libs)/$(1).o: private flags += $(addprefix --extern ,$(3))
$(libs)/$(1).o: $(2) $(foreach lib,$(3),$(or $(host_$(lib)),$(libs)/$(lib).o)) $(4) FORCE
	+$$(call if_changed_dep,runtime_crate)
endef

core_source := $(or $(RUST_LIB_SRC),$(shell MAKEFLAGS= $(RUSTC) --print sysroot)/lib/rustlib/src/rust/library)/core/src/lib.rs
builtins := $(libs)/compiler_builtins.o
$(eval $(call runtime-crate,core,$(core_source),,$(if $(own_target),$(obj)/runtime/target.json)))
$(libs)/core.o: private edition := $(if $(call rustc-min-version,108700),2024,2021)
$(libs)/core.o: private flags += --cfg no_fp_fmt_parse
# `core` has functions for floats and 128-bit division, which no module calls. compiler_builtins.rs
# defines what those need under names that start with __rust.
$(libs)/core.o: private edits = $(shell grep -oP '^\s+\K__\w+(?=,)' $(libs)/compiler_builtins.rs | sed 's/.*/--redefine-sym &=__rust&/')
$(eval $(call runtime-crate,compiler_builtins,$(libs)/compiler_builtins.rs,,$(libs)/core.o))
# Those only panic. As weak symbols, objtool does not take them for functions that never return.
$(builtins): private edits := --wildcard --weaken-symbol='__*'
$(eval $(call runtime-crate,ffi,$(libs)/ffi.rs,,$(builtins)))
# build_error.o is never linked, so that a build_assert! which can fail is an undefined symbol.
$(eval $(call runtime-crate,build_error,$(libs)/build_error.rs,,$(builtins)))
$(eval $(call runtime-crate,pin_init,$(libs)/pin-init/src/lib.rs,pin_init_internal macros,$(builtins)))
$(libs)/pin_init.o: private flags += $(pin_init_flags)
$(eval $(call runtime-crate,bindings,$(libs)/bindings/lib.rs,ffi pin_init,$(generated)))
$(eval $(call runtime-crate,kernel,$(libs)/kernel/lib.rs,bindings build_error ffi macros pin_init))

$(patsubst %.rs,%.o,$(foreach root,$(wildcard $(obj)/rust/*/*),$(root)/$(notdir $(root)).rs)): $(libs)/kernel.o
