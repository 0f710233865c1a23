# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# A part of the postinst of each package that brings a driver. The driver takes
# over at the next boot, so this is the last chance to say what that would break.

if [ "$1" = configure ]; then
	if command -v nvme-rdma-pi >/dev/null; then
		findings=$(nvme-rdma-pi doctor --before-reboot 2>&1) ||
			printf '%s: do not reboot yet.\n\n%s\n' "$DPKG_MAINTSCRIPT_PACKAGE" "$findings" >&2
	else
		echo "$DPKG_MAINTSCRIPT_PACKAGE: before you reboot, install nvme-rdma-pi-tools and run" \
			"'nvme-rdma-pi doctor --before-reboot', which names each disk that would stop working" >&2
	fi
fi
