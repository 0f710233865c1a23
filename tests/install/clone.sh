#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A clone builds and runs the main job, and 'make install' and 'cargo install' work.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
git clone -q "file://$TOP" "$dir/clone"
cd "$dir/clone"
make
make install DESTDIR="$dir/root" PREFIX=/opt
expect "the modules installed" "$(find "$dir/root" -name '*.ko' -printf '%f\n' | sort | xargs)" 'nvme-rdma.ko nvme_rdma_pi.ko'
[[ -x $dir/root/opt/bin/rxe_cfg && -s $dir/root/opt/share/man/man1/nvme-rdma-pi.1 ]]
make uninstall DESTDIR="$dir/root" PREFIX=/opt
expect "the files left" "$(find "$dir/root" -type f)" ''
make demo | grep -E '^0 +eager +offload +none +plain +288 +0 +verified'

command -v cargo >/dev/null || { echo "this host has no cargo" && exit 77; }
cargo install --path rust/cli --root "$dir/cargo"
expect "the programs" "$("$dir/cargo/bin/rxe_cfg" --version; "$dir/cargo/bin/nvme-rdma-pi" --version)" \
	"$(scripts/in-root sh -c 'build/bin/rxe_cfg --version; build/bin/nvme-rdma-pi --version')"
