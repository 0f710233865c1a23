#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The KUnit suites pass under virtme-ng too.
# vm: --virtme

grep -q virtme /proc/cmdline && exec bash "$(dirname "$0")/kunit.sh"
