#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The linters have nothing to say.
# vm: none

exec scripts/lint
