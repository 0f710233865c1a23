# SPDX-License-Identifier: GPL-2.0
#
# The cases of tests/tools/alerts.sh, for `promtool test rules`.

rule_files: [../../packaging/alerts.yml]
evaluation_interval: 5m
tests:
  - name: a sound host
    interval: 1m
    input_series:
      - series: 'nvme_rdma_pi_driver_loaded'
        values: 1x60
      - series: 'nvme_rdma_pi_controller_info'
        values: 1x60
      - series: 'nvme_rdma_pi_lost_namespaces'
        values: 0x60
      - series: 'nvme_rdma_pi_starved'
        values: 0x60
      - series: 'nvme_rdma_pi_namespace_info{disk="a",protection="host"}'
        values: 1x60
      - series: 'nvme_rdma_pi_namespace_info{disk="b",protection="none"}'
        values: 1x60
      - series: 'nvme_rdma_pi_scrub_bad_blocks'
        values: 0x60
      - series: 'nvme_rdma_pi_host_last_error_age_seconds'
        values: 7200+60x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []
  - name: the first error of a new controller, whose counter was never 0
    interval: 1m
    input_series:
      - series: 'nvme_rdma_pi_errors_total'
        values: _x9 1x50
      - series: 'nvme_rdma_pi_host_last_error_age_seconds'
        values: _x9 20+60x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DamageCaught"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []
  - name: an error whose controller has gone, and whose host has then rebooted
    interval: 1m
    input_series:
      - series: 'nvme_rdma_pi_errors_total'
        values: 0x5 stale
      - series: 'nvme_rdma_pi_host_last_error_age_seconds'
        values: _x6 30 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DamageCaught"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: damage at a target
    interval: 1m
    input_series:
      - series: 'nvme_rdma_pi_target_last_error_age_seconds'
        values: _x9 20+60x50
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TargetDamageCaught"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []
  - name: lasting faults
    interval: 1m
    input_series:
      - series: 'nvme_rdma_pi_lost_namespaces'
        values: 1x30
      - series: 'nvme_rdma_pi_scrub_bad_blocks'
        values: 3x30
      - series: 'nvme_rdma_pi_target_unprotected_namespaces'
        values: 1x30
      - series: 'nvme_rdma_pi_starved'
        values: 1x30
      - series: 'nvme_rdma_pi_driver_loaded'
        values: 0x30
      - series: 'nvme_rdma_pi_controller_info'
        values: 1x30
      - series: 'nvme_rdma_pi_namespace_info{disk="a",protection="host"}'
        values: 1x30
      - series: 'nvme_rdma_pi_namespace_info{disk="a",protection="none"}'
        values: 1x30
      - series: 'nvme_rdma_pi_namespace_info{disk="b",protection="target"}'
        values: 1x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: [{labels: '{alertname="ProtectionLost"}', value: 1}, {labels: '{alertname="ScrubFoundBadBlocks"}', value: 1}, {labels: '{alertname="StockDriver"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="ProtectionLost"}', value: 1}, {labels: '{alertname="ScrubFoundBadBlocks"}', value: 1}, {labels: '{alertname="StockDriver"}', value: 1}, {labels: '{alertname="ExportedUnprotected"}', value: 1}, {labels: '{alertname="PoolsStarved"}', value: 1}, {labels: '{alertname="PathWithoutPI"}', value: 1}, {labels: '{alertname="ServedUnprotected"}', value: 1}]
  - name: a disk that was last read at the start
    interval: 5m
    input_series:
      - series: 'nvme_rdma_pi_scrub_last_complete_timestamp_seconds'
        values: 1x14000
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 44d
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 46d
        exp_samples: [{labels: '{alertname="ScrubOverdue"}', value: 1}]
  - name: a disk that is never read
    interval: 5m
    input_series:
      - series: 'nvme_rdma_pi_scrub_last_complete_timestamp_seconds'
        values: 0x5000
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 14d
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16d
        exp_samples: [{labels: '{alertname="ScrubOverdue"}', value: 1}]
