# SPDX-License-Identifier: GPL-2.0
#
# Prometheus rules for the metrics that nvme-rdma-pi-metrics.timer writes. On the machine that an
# alert names, `nvme-rdma-pi doctor` gives the cause and the fix.

groups:
  - name: nvme-rdma-pi
    rules:
      - alert: ProtectionLost
        expr: nvme_rdma_pi_lost_namespaces > 0 or nvme_rdma_pi_blocked_namespaces > 0
        labels: {severity: page}
        annotations:
          summary: A namespace has lost its PI.
      # increase() of a controller's counter would miss an error that came before the first
      # scrape, and one whose controller has gone before the next.
      - alert: DamageCaught
        expr: min_over_time(nvme_rdma_pi_host_last_error_age_seconds[15m]) < 900
        labels: {severity: page}
        annotations:
          summary: PI has caught damaged data on this host.
      - alert: TargetDamageCaught
        expr: min_over_time(nvme_rdma_pi_target_last_error_age_seconds[15m]) < 900
        labels: {severity: page}
        annotations:
          summary: PI has caught damaged data on this target.
      - alert: ScrubFoundBadBlocks
        expr: nvme_rdma_pi_scrub_bad_blocks > 0
        labels: {severity: ticket}
        annotations:
          summary: The last scrub of this disk found bad blocks.
      - alert: ScrubOverdue
        expr: time() - (nvme_rdma_pi_scrub_last_complete_timestamp_seconds > 0) > 45 * 86400
        labels: {severity: ticket}
        annotations:
          summary: This disk has not been read whole for 45 days.
      - alert: ScrubOverdue
        expr: nvme_rdma_pi_scrub_last_complete_timestamp_seconds == 0
        for: 15d
        labels: {severity: ticket, scrubbed: never}
        annotations:
          summary: This disk has been here for 15 days, and has never been read whole.
      - alert: ServedUnprotected
        expr: nvme_rdma_pi_namespace_info{protection=~"target|unchecked"}
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: This host does not check the PI of a namespace.
      - alert: ExportedUnprotected
        expr: nvme_rdma_pi_target_unprotected_namespaces > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: This target does not export the PI of a drive.
      - alert: PathWithoutPI
        expr: >
          nvme_rdma_pi_namespace_info{protection="none"} and on (instance, disk)
          nvme_rdma_pi_namespace_info{protection="host"}
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: One path to a protected disk has no PI.
      - alert: PoolsStarved
        expr: nvme_rdma_pi_starved == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The adapter is refusing memory regions.
      - alert: StockDriver
        expr: nvme_rdma_pi_driver_loaded == 0 and on (instance) nvme_rdma_pi_controller_info
        labels: {severity: ticket}
        annotations:
          summary: This host has connected with the stock driver.
