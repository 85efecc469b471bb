# yaml-language-server: $schema=featwatch.schema.json
tables:
  - name: "*"
    owner: ml-platform
    automatic: {ignore: "debug_*", holidays: [12-25, 01-01]}

  - name: user_features
    source: s3://lake/warehouse/user_features
    owner: growth
    profile: true
    key: [user_id]
    slices: [country]
    frequent_values: [country, "device.*"]
    text_extremes: [app_version]
    rules:
      - null_rate: {columns: [user_id, "profile.*"], max: 0.01}
      - row_count: {min: 1000000, severity: warn}
      - row_count: {slice: country=NO, min: 1000}
      - minimum: {columns: age, min: 0}
      - maximum: {columns: age, max: 120}
      - distinct: {columns: country, min: 50}
      - quantile: {columns: age, rank: 0.5, min: 25, max: 45}
      - drift: {columns: "*_score", measure: psi, max: 0.1, severity: warn}
      - freshness: {max_age: 30h}
      - schema: {columns: {user_id: long, age: any}}
      - metric:
          name: unpriced_items
          expression: null_rate(price) - null_rate(item_id)
          max: 0.02

streams:
  - name: clicks
    source: s3://lake/samples/clicks
    ingest: {experiment_field: variant, positive_label: [click]}
    owner: ranking
    rules:
      - {coverage: age & (city | zip), experiments: "prod_*", min: 0.8}

alerts:
  - slack: {url_env: SLACK_WEBHOOK_URL, owners: [growth, ranking]}
  - webhook: {url: "https://ops.example.org/featwatch", token_env: OPS_TOKEN}
  - alertmanager: {url: "http://alertmanager:9093"}

dashboard_url: https://featwatch.example.org

openlineage: {url: "http://marquez:5000/api/v1/lineage", namespace: "s3://lake"}
