#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Debian's promtool accepts the alert rules, and each fires when it should and not before.
# vm: none

set -euo pipefail

promtool check rules --lint-fatal packaging/alerts.yml
promtool test rules tests/tools/alerts.yml

# A rule for a metric that the tool does not print could never fire.
grep -oP 'nvme_rdma_pi_\K\w+' packaging/alerts.yml | while read -r metric; do
	grep -q "^$metric " rust/cli/src/bin/nvme-rdma-pi/status/prometheus.rs || { echo "there is no metric $metric" && exit 1; }
done
