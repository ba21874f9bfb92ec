# For `promtool test rules`. Each case counts the alerts that are firing.
rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 10s
tests:
  - name: a restart is not an outage
    interval: 10s
    input_series:
      - series: 'up{job="steadyhand"}'
        values: 1 0 0 1 0x12
    promql_expr_test:
      - {eval_time: 30s, expr: 'count(ALERTS{alertname="SteadyhandDown", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 2m, expr: 'count(ALERTS{alertname="SteadyhandDown", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: a stuck loop
    interval: 10s
    input_series:
      - series: 'steadyhand_snapshot_age_seconds{}'
        values: 0.4 0.2 11
    promql_expr_test:
      - {eval_time: 10s, expr: 'count(ALERTS{alertname="SteadyhandStalled", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 20s, expr: 'count(ALERTS{alertname="SteadyhandStalled", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: a brief gap is no silence
    interval: 10s
    input_series:
      - series: 'steadyhand_findings_open{kind="silence", severity="defect"}'
        values: 0 1 0 1x9
    promql_expr_test:
      - {eval_time: 20s, expr: 'count(ALERTS{alertname="SteadyhandStreamSilent", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 90s, expr: 'count(ALERTS{alertname="SteadyhandStreamSilent", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}
      - {eval_time: 90s, expr: 'count(ALERTS{alertname="SteadyhandLastingFault", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}

  - name: each robot's defect alerts for five minutes
    interval: 10s
    input_series:
      - series: 'steadyhand_findings_total{instance="a", severity="defect"}'
        values: 0x60 1x60
      - series: 'steadyhand_findings_total{instance="b", severity="defect"}'
        values: 1x120
      - series: 'steadyhand_findings_total{instance="c", severity="event"}'
        values: 0+1x120
    promql_expr_test:
      - {eval_time: 1m, expr: 'count(ALERTS{alertname="SteadyhandDefect", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}
      - {eval_time: 9m, expr: 'count(ALERTS{alertname="SteadyhandDefect", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="SteadyhandDefect", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}
      - {eval_time: 17m, expr: 'count(ALERTS{alertname="SteadyhandDefect", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}

  - name: a lens that stays covered
    interval: 10s
    input_series:
      - series: 'steadyhand_findings_open{kind="blocked", severity="quality"}'
        values: 1x9
    promql_expr_test:
      - {eval_time: 20s, expr: 'count(ALERTS{alertname="SteadyhandLastingFault", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 40s, expr: 'count(ALERTS{alertname="SteadyhandLastingFault", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: a slow stream, but not one that has ended
    interval: 10s
    input_series:
      - series: 'steadyhand_stream_rate_hertz{stream="slow"}'
        values: 15x9
      - series: 'steadyhand_stream_declared_rate_hertz{stream="slow"}'
        values: 30x9
      - series: 'steadyhand_stream_age_seconds{stream="slow"}'
        values: 0x9
      - series: 'steadyhand_stream_rate_hertz{stream="fine"}'
        values: 29x9
      - series: 'steadyhand_stream_declared_rate_hertz{stream="fine"}'
        values: 30x9
      - series: 'steadyhand_stream_age_seconds{stream="fine"}'
        values: 0x9
      - series: 'steadyhand_stream_rate_hertz{stream="ended"}'
        values: 15x9
      - series: 'steadyhand_stream_declared_rate_hertz{stream="ended"}'
        values: 30x9
      - series: 'steadyhand_stream_age_seconds{stream="ended"}'
        values: 60x9
    promql_expr_test:
      - {eval_time: 80s, expr: 'count(ALERTS{alertname="SteadyhandRateLow", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: many redos, once there are enough takes
    interval: 10s
    input_series:
      - series: 'steadyhand_takes_total{verdict="keep"}'
        values: 0+0.1x90
      - series: 'steadyhand_takes_total{verdict="redo"}'
        values: 0+0.1x90
    promql_expr_test:
      - {eval_time: 2m, expr: 'count(ALERTS{alertname="SteadyhandManyRedos", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="SteadyhandManyRedos", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: a tenth of one stream is shed
    interval: 10s
    input_series:
      - series: 'steadyhand_checked_total{stream="a"}'
        values: 0+300x30
      - series: 'steadyhand_unchecked_total{stream="a", cause="shed"}'
        values: 0+30x30
      - series: 'steadyhand_checked_total{stream="b"}'
        values: 0+300x30
      - series: 'steadyhand_unchecked_total{stream="b", cause="shed"}'
        values: 0+1x30
    promql_expr_test:
      - {eval_time: 4m, expr: 'count(ALERTS{alertname="SteadyhandOverloaded", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}

  - name: a full disk
    interval: 10s
    input_series:
      - series: 'steadyhand_findings_total{kind="recorder"}'
        values: _ _ 1
    promql_expr_test:
      - {eval_time: 10s, expr: 'count(ALERTS{alertname="SteadyhandRecorderFailed", alertstate="firing"}) or vector(0)', exp_samples: [{value: 0}]}
      - {eval_time: 20s, expr: 'count(ALERTS{alertname="SteadyhandRecorderFailed", alertstate="firing"}) or vector(0)', exp_samples: [{value: 1}]}
