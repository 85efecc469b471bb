# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a high null rate fires after ten minutes, under either spelling or both
    interval: 1m
    input_series:
      - series: 'join_fetch_feature_count{feature="bare", join="j", production="true", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count{feature="bare", join="j", production="true", instance="a"}'
        values: 0+25x30
      - series: 'join_fetch_feature_count_total{feature="suffixed", join="j", production="true", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count_total{feature="suffixed", join="j", production="true", instance="a"}'
        values: 0+50x30
      - series: 'join_fetch_feature_count{feature="mixed", join="j", production="true", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count{feature="mixed", join="j", production="true", instance="a"}'
        values: 0+0x30
      - series: 'join_fetch_feature_count_total{feature="mixed", join="j", production="true", instance="b"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count_total{feature="mixed", join="j", production="true", instance="b"}'
        values: 0+40x30
    alert_rule_test:
      - eval_time: 9m
        alertname: HighFeatureNullRate
      - eval_time: 15m
        alertname: HighFeatureNullRate
        exp_alerts:
          - exp_labels: {severity: warning, feature: bare, join: j, production: "true"}
            exp_annotations: {summary: bare in j is null in 25% of responses}
          - exp_labels: {severity: warning, feature: suffixed, join: j, production: "true"}
            exp_annotations: {summary: suffixed in j is null in 50% of responses}
          - exp_labels: {severity: warning, feature: mixed, join: j, production: "true"}
            exp_annotations: {summary: mixed in j is null in 20% of responses}

  - name: a low rate, a short spike and staging traffic stay quiet
    interval: 1m
    input_series:
      - series: 'join_fetch_feature_count{feature="low", join="j", production="true", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count{feature="low", join="j", production="true", instance="a"}'
        values: 0+9x30
      - series: 'join_fetch_feature_count{feature="spike", join="j", production="true", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count{feature="spike", join="j", production="true", instance="a"}'
        values: 0+0x9 100+0x20
      - series: 'join_fetch_feature_count{feature="staging", join="j", production="false", instance="a"}'
        values: 0+100x30
      - series: 'join_fetch_feature_null_count{feature="staging", join="j", production="false", instance="a"}'
        values: 0+90x30
    alert_rule_test:
      - eval_time: 13m
        alertname: HighFeatureNullRate
      - eval_time: 21m
        alertname: HighFeatureNullRate
      - eval_time: 30m
        alertname: FeatureNotServed

  - name: a counter that stands still or vanishes is no longer served
    interval: 1m
    input_series:
      - series: 'join_fetch_feature_count{feature="stuck", join="j", production="true", instance="a"}'
        values: 0+100x10 1000+0x30
      - series: 'join_fetch_feature_count_total{feature="gone", join="j", production="true", instance="a"}'
        values: 0+100x10 stale
      - series: 'join_fetch_feature_count{feature="rare", join="j", production="true", instance="a"}'
        values: 0+0x5 1+0x35
      - series: 'join_fetch_feature_count{feature="moved", join="j", production="true", instance="a"}'
        values: 0+100x10 stale
      - series: 'join_fetch_feature_count{feature="moved", join="j", production="true", instance="b"}'
        values: _x10 0+100x30
    alert_rule_test:
      - eval_time: 15m
        alertname: FeatureNotServed
      - eval_time: 35m
        alertname: FeatureNotServed
        exp_alerts:
          - exp_labels: {severity: warning, feature: stuck, join: j, production: "true"}
            exp_annotations: {summary: stuck in j is no longer served}
          - exp_labels: {severity: warning, feature: gone, join: j, production: "true"}
            exp_annotations: {summary: gone in j is no longer served}

  - name: dropped values are reported
    interval: 1m
    input_series:
      - series: 'featwatch_serving_dropped_count{instance="a"}'
        values: 0+0x10
      - series: 'featwatch_serving_dropped_count_total{instance="b"}'
        values: 0+5x10
    alert_rule_test:
      - eval_time: 5m
        alertname: FeatureMetricsDropped
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b has reached its limit on feature series, so some features are not counted
