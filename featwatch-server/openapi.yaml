openapi: 3.1.0
info:
  title: featwatch
  version: '1'
  description: >-
    Each answer is that of the command named in its summary, run with `--json`. Times are epoch milliseconds.
    A figure that is not known is null or left out, never 0. Later releases may add fields.
security: [{}, {bearer: []}, {basic: []}]
paths:
  /api/v1/tables:
    get:
      operationId: listTables
      summary: The tables in the store (`tables`)
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/TableList'}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/tables/{name}/stats:
    get:
      operationId: getStats
      summary: A table's statistics (`show`)
      parameters:
        - $ref: '#/components/parameters/table'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/column'
        - {name: replaced, in: query, description: The Nth history that was set aside, schema: {type: integer, minimum: 1}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/tables/{name}/schema:
    get:
      operationId: getSchema
      summary: A table's columns and their changes (`schema`)
      parameters:
        - $ref: '#/components/parameters/table'
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Schema'}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/tables/{name}/backtest:
    get:
      operationId: backtest
      summary: What would have fired in each period (`backtest`)
      parameters:
        - $ref: '#/components/parameters/table'
        - $ref: '#/components/parameters/column'
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Result'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/check:
    get:
      operationId: check
      summary: The checks, with nothing recorded or sent (`check --dry-run`)
      parameters:
        - {name: name, in: query, description: Only these tables and streams, schema: {type: array, items: {type: string}}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {$ref: '#/components/schemas/Report'}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/incidents:
    get:
      operationId: listIncidents
      summary: The open incidents (`incidents`)
      parameters:
        - {name: all, in: query, description: Also resolved ones, schema: {type: boolean, default: false}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Incident'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/silences:
    get:
      operationId: listSilences
      summary: The silences in force (`silence list`)
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Silence'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/streams:
    get:
      operationId: listStreams
      summary: The coverage streams (`coverage streams`)
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Stream'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/streams/{name}/experiments:
    get:
      operationId: listExperiments
      summary: A stream's experiments (`coverage experiments`)
      parameters:
        - $ref: '#/components/parameters/stream'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/streams/{name}/features:
    get:
      operationId: listFeatures
      summary: A stream's features (`coverage features`)
      parameters:
        - $ref: '#/components/parameters/stream'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Feature'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/streams/{name}/backtest:
    get:
      operationId: backtestStream
      summary: What would have fired in each hour of the last five weeks (`backtest`)
      parameters:
        - $ref: '#/components/parameters/stream'
        - {name: feature, in: query, description: Every result of this feature or expression, schema: {type: string}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Result'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/streams/{name}/coverage:
    get:
      operationId: queryCoverage
      summary: The coverage of expressions (`coverage query`)
      parameters:
        - $ref: '#/components/parameters/stream'
        - $ref: '#/components/parameters/feature'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - {name: experiment, in: query, description: Only these, schema: {type: array, items: {type: string}}}
        - {name: by, in: query, schema: {type: string, enum: [hour, day, range], default: hour}}
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Coverage'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /healthz:
    get:
      operationId: health
      summary: Whether the store answers; it needs no token
      responses:
        '200':
          description: The answer
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      operationId: metrics
      summary: The newest statistics and check states, for Prometheus
      parameters:
        - {name: columns, in: query, description: Include each column's figures, schema: {type: boolean, default: true}}
      responses:
        '200':
          description: Prometheus's text format
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Failure'}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password}
  parameters:
    table: {name: name, in: path, required: true, schema: {type: string, minLength: 1}, example: user_activity}
    stream: {name: name, in: path, required: true, schema: {type: string, minLength: 1}, example: feed_ranking}
    column: {name: column, in: query, description: Only this column, schema: {type: string}, example: ctr_7d}
    feature:
      name: feature
      in: query
      required: true
      description: Features, or combinations of them with `&`, `|`, `!` and parentheses
      schema: {type: array, items: {type: string}, minItems: 1, maxItems: 20}
      example: [ctr_7d & user_embedding]
    from:
      name: from
      in: query
      description: The earliest time, as a date, RFC 3339, epoch milliseconds or an age
      schema: {type: string}
      example: 7d
    to:
      name: to
      in: query
      description: The latest time; a date includes that whole day
      schema: {type: string}
  responses:
    Failure:
      description: >-
        400 bad input, 401 no token, 403 a foreign Host header, 404 no such name, 413 or 414 too large,
        429 too many requests, 500 damaged data, 503 the store does not answer or the time is up
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
  schemas:
    Grain: {enum: [snapshot, hour, day, month, year]}
    Status: {enum: [pass, unknown, warn, fail]}
    Check:
      enum: [freshness, missing_partition, schema, row_count, null_rate, minimum, maximum, metric, coverage, drift,
        distinct, quantile, source, statistics,
        values, repeated_partition, filled_nulls, nans, infinities, zeros, negatives, empty, null_like,
        null_elements, typical_size, top_share, lower_case, upper_case, digits, non_ascii, padding, length,
        unseen, beyond_range, mean, deviation, centroid, duplicate_keys, new_keys, lost_keys, changed_values, slice_rows,
        slice_missing, slice_size]
    TableList:
      type: object
      required: [tables]
      properties:
        tables: {type: array, items: {$ref: '#/components/schemas/Table'}}
    Table:
      type: object
      required: [name, columns, periods, grain, ts, rows, source]
      properties:
        name: {type: string}
        columns: {type: [integer, 'null'], description: Null if the table cannot be read}
        periods: {type: [integer, 'null'], description: Likewise}
        grain: {anyOf: [{$ref: '#/components/schemas/Grain'}, {type: 'null'}]}
        ts: {type: [integer, 'null']}
        rows: {type: [integer, 'null']}
        source: {type: [string, 'null']}
        error: {type: string}
    Column:
      type: object
      required: [id, name, type]
      properties:
        id: {type: integer}
        name: {type: string}
        type: {type: [string, 'null']}
    Stats:
      type: object
      required: [name, columns, partitions]
      properties:
        name: {type: string}
        columns: {type: array, items: {$ref: '#/components/schemas/Column'}}
        partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
        profile: {$ref: '#/components/schemas/Profile'}
        figures:
          description: With `column`, what the automatic checks watch in it, in the newest period and in the whole range
          type: array
          items:
            type: object
            required: [check, last, range]
            properties:
              check: {$ref: '#/components/schemas/Check'}
              last: {type: [number, 'null']}
              range: {type: [number, 'null']}
        slices: {type: array, items: {$ref: '#/components/schemas/Slices'}}
    Slices:
      description: The newest period's rows by the values of one column
      type: object
      required: [by, ts, slices, pooled_rows]
      properties:
        by: {type: string}
        ts: {type: integer}
        pooled_rows: {type: integer, description: The rows of all smaller slices}
        slices:
          type: array
          items:
            type: object
            required: [value, rows, nulls, means]
            properties:
              value: {type: [string, 'null']}
              rows: {type: integer}
              nulls: {type: object, additionalProperties: {type: [integer, 'null']}}
              means: {type: object, additionalProperties: {type: number}}
    Partition:
      type: object
      required: [ts, grain, dropped, rows, nulls]
      properties:
        ts: {type: integer}
        grain: {$ref: '#/components/schemas/Grain'}
        dropped: {type: boolean}
        rows: {type: [integer, 'null']}
        nulls: {type: object, additionalProperties: {type: integer}}
        ranges: {type: object, additionalProperties: {$ref: '#/components/schemas/Range'}}
    Range:
      type: object
      properties:
        min: {type: [number, string, boolean, 'null']}
        max: {type: [number, string, boolean, 'null']}
        min_is_bound: {type: boolean}
        max_is_bound: {type: boolean}
        nans: {type: integer}
    Profile:
      description: >-
        With `column`, if it is profiled: its values over the whole range, nulls aside. Dates and timestamps are epoch
        milliseconds, and an infinite number is null.
      allOf: [{$ref: '#/components/schemas/Span'}]
      required:
        [kind, unprofiled, values, nans, distinct, quantiles, histogram, frequent_values, drift, range_drift, partitions]
      properties:
        kind: {enum: [number, boolean, date, timestamp, time, text, binary, mixed]}
        unprofiled: {type: integer, description: How many periods of the range have no current profile}
        values: {type: integer}
        nans: {type: integer}
        distinct: {type: integer, description: An estimate}
        quantiles:
          type: array
          items: {type: object, required: [rank, value], properties: {rank: {type: number}, value: {type: [number, 'null']}}}
        histogram:
          type: array
          items:
            type: object
            required: [lower, upper, count]
            properties: {lower: {type: number}, upper: {type: number}, count: {type: integer}}
        frequent_values:
          description: The 20 commonest, if the configuration names the column. A count may be `error` too high.
          type: [array, 'null']
          items:
            type: object
            required: [value, count, error]
            properties: {value: {type: string}, count: {type: integer}, error: {type: integer}}
        drift:
          description: The range's last period against the 7 before it
          anyOf: [{$ref: '#/components/schemas/Comparison'}, {type: 'null'}]
        range_drift:
          description: A range of several periods against up to as many before it
          anyOf: [{$ref: '#/components/schemas/Comparison'}, {type: 'null'}]
        partitions:
          description: The range's last 200 periods
          type: array
          items:
            type: object
            required: [ts, distinct, p05, p50, p95, drift]
            properties:
              ts: {type: integer}
              distinct: {type: integer}
              p05: {type: [number, 'null']}
              p50: {type: [number, 'null']}
              p95: {type: [number, 'null']}
              drift: {anyOf: [{$ref: '#/components/schemas/Distances'}, {type: 'null'}]}
    Span:
      type: object
      required: [from, to, periods, grain]
      properties:
        from: {type: integer, description: The start of the first period}
        to: {type: integer, description: The start of the last period}
        periods: {type: integer}
        grain: {$ref: '#/components/schemas/Grain'}
    Distances:
      type: object
      required: [psi, jensen_shannon, hellinger]
      properties:
        psi: {type: number}
        jensen_shannon: {type: number, description: The distance in base 2}
        hellinger: {type: number}
    Comparison:
      allOf: [{$ref: '#/components/schemas/Distances'}]
      required: [current, baseline, bins]
      properties:
        current: {$ref: '#/components/schemas/Span'}
        baseline: {$ref: '#/components/schemas/Span'}
        bins:
          type: array
          items:
            type: object
            required: [label, baseline, current]
            properties: {label: {type: string}, baseline: {type: number}, current: {type: number}}
    Schema:
      type: object
      required: [name, columns, changes, replaced, set_aside]
      properties:
        name: {type: string}
        columns: {type: array, items: {$ref: '#/components/schemas/Column'}}
        changes: {type: array, items: {$ref: '#/components/schemas/Change'}}
        replaced: {type: array, items: {type: integer}}
        set_aside:
          type: array
          items:
            type: object
            required: [ts, cause]
            properties:
              ts: {type: integer}
              cause: {enum: [table_replaced, time_column_changed]}
              time_column: {description: 'The column by which that history was placed in time, or null for snapshots'}
    Change:
      type: object
      required: [ts, column, id, change]
      properties:
        ts: {type: integer}
        column: {type: string}
        id: {type: integer}
        change: {enum: [added, dropped, renamed, retyped]}
        from: {type: string}
        to: {type: string}
    Report:
      type: object
      required: [checked_at, counts, events, errors, results]
      properties:
        checked_at: {type: integer}
        counts: {type: object, additionalProperties: {type: integer}}
        events: {type: array, items: {type: object}}
        incidents: {type: array, description: The open ones, items: {$ref: '#/components/schemas/Incident'}}
        errors: {type: array, items: {type: string}}
        results: {type: array, items: {$ref: '#/components/schemas/Result'}}
    Result:
      type: object
      required: [table, column, check, ts, status, observed, expected, message]
      properties:
        table: {type: string}
        column: {type: [string, 'null']}
        check: {$ref: '#/components/schemas/Check'}
        ts: {type: integer}
        status: {$ref: '#/components/schemas/Status'}
        observed: {type: [number, 'null']}
        expected: {$ref: '#/components/schemas/Expected'}
        message: {type: string}
        experiment: {type: string}
        slice: {type: string}
        rule: {type: string}
        value: {type: [number, 'null'], description: In a backtest only}
        anomaly: {type: boolean, description: In a backtest only}
    Expected:
      type: object
      required: [value, low, high]
      properties:
        value: {type: [number, 'null']}
        low: {type: [number, 'null']}
        high: {type: [number, 'null']}
    Incident:
      type: object
      required: [id, subject, owner, status, opened_at, resolved_at, findings, finding_count]
      properties:
        id: {type: string}
        subject: {$ref: '#/components/schemas/Subject'}
        owner: {type: [string, 'null']}
        status: {$ref: '#/components/schemas/Status'}
        opened_at: {type: integer}
        resolved_at: {type: [integer, 'null']}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        finding_count: {type: integer}
        ended_findings: {type: array, description: While it is open, items: {$ref: '#/components/schemas/Finding'}}
        columns: {type: array, description: Every column that it has had a finding about, items: {type: string}}
        column_count: {type: integer}
        still_bad: {type: array, description: The periods that were not repaired when it resolved, items: {type: integer}}
        cause: {type: array, description: 'Where the fault lies, if the schedule has found out', items: {type: string}}
        silenced:
          type: object
          description: Only while its alerts are held back
          required: [silence, until, reason]
          properties:
            silence: {type: string}
            until: {type: integer}
            reason: {type: [string, 'null']}
    Subject:
      type: object
      required: [kind, name]
      properties:
        kind: {enum: [table, stream]}
        name: {type: string}
    Finding:
      type: object
      required: [test, ts, grain, status, message]
      properties:
        test: {$ref: '#/components/schemas/Test'}
        ts: {type: integer}
        grain: {$ref: '#/components/schemas/Grain'}
        status: {$ref: '#/components/schemas/Status'}
        message: {type: string}
        began: {type: integer, description: The first period that had the problem}
        found_at: {type: integer}
        is_rewrite: {type: boolean, description: Whether it is about an older period that was rewritten}
        clears_after: {type: integer}
        ending:
          type: object
          required: [outcome, message]
          properties:
            outcome: {enum: [recovered, repaired, new_normal, accepted, expired, no_longer_checked]}
            message: {type: string}
    Test:
      type: object
      required: [check, column, experiment, rule]
      properties:
        check: {$ref: '#/components/schemas/Check'}
        column: {type: [string, 'null']}
        experiment: {type: [string, 'null']}
        slice: {type: string}
        rule: {type: [string, 'null']}
    Silence:
      type: object
      required: [id, table, column, until, reason]
      properties:
        id: {type: string}
        table: {type: string}
        column: {type: [string, 'null']}
        until: {type: integer}
        reason: {type: [string, 'null']}
    Stream:
      type: object
      required:
        [stream, first_hour, last_hour, records, experiments, features, segments, segment_bytes, keep_millis]
      properties:
        stream: {type: string}
        first_hour: {type: [integer, 'null']}
        last_hour: {type: [integer, 'null']}
        records: {type: integer}
        experiments: {type: array, items: {type: string}}
        features: {type: integer}
        segments: {type: integer}
        segment_bytes: {type: integer}
        keep_millis: {type: [integer, 'null']}
    Feature:
      type: object
      required: [feature, total, covered, coverage]
      properties:
        feature: {type: string}
        total: {type: integer}
        covered: {type: integer}
        coverage: {type: [number, 'null']}
    Coverage:
      type: object
      required:
        [experiment, hour, end, feature, total, covered, positive_total, positive_covered, negative_total,
         negative_covered, coverage, positive_share, negative_share, positive_coverage, negative_coverage]
      properties:
        experiment: {type: string}
        hour: {type: integer}
        end: {type: integer}
        feature: {type: string}
        total: {type: integer}
        covered: {type: [integer, 'null']}
        positive_total: {type: integer}
        positive_covered: {type: [integer, 'null']}
        negative_total: {type: integer}
        negative_covered: {type: [integer, 'null']}
        coverage: {type: [number, 'null']}
        positive_share: {type: [number, 'null']}
        negative_share: {type: [number, 'null']}
        positive_coverage: {type: [number, 'null']}
        negative_coverage: {type: [number, 'null']}
