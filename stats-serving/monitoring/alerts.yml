# Prometheus rules for the serving counters of the environment join.fetch.
#
# OpenTelemetry's exporters add _total to counter names and featwatch's own endpoint does not. The recording rules
# accept both, and add up all instances of a server.
groups:
  - name: featwatch-serving
    rules:
      - record: feature:join_fetch_feature_count:rate5m
        expr: |
          sum by (team, join, group_by, feature, production) (
            rate(join_fetch_feature_count[5m]) or rate(join_fetch_feature_count_total[5m])
          )

      - record: feature:join_fetch_feature_null_count:rate5m
        expr: |
          sum by (team, join, group_by, feature, production) (
            rate(join_fetch_feature_null_count[5m]) or rate(join_fetch_feature_null_count_total[5m])
          )

      - alert: HighFeatureNullRate
        expr: |
          feature:join_fetch_feature_null_count:rate5m{production="true"}
            / feature:join_fetch_feature_count:rate5m{production="true"} > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.feature }} in {{ $labels.join }} is null in {{ $value | humanizePercentage }} of responses"

      # Covers a counter that stands still and one that vanished. It clears a day after the last value was served,
      # and ignores features served under once a minute, whose silence means nothing.
      - alert: FeatureNotServed
        expr: |
          max_over_time(feature:join_fetch_feature_count:rate5m{production="true"}[1d]) > 1 / 60
            unless feature:join_fetch_feature_count:rate5m > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.feature }} in {{ $labels.join }} is no longer served"

      - alert: FeatureMetricsDropped
        expr: rate(featwatch_serving_dropped_count[5m]) > 0 or rate(featwatch_serving_dropped_count_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has reached its limit on feature series, so some features are not counted"
