version: "2"

run:
  build-tags: [profile]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # The directions in which packages may import each other.
    depguard:
      rules:
        schemas:
          files: ["${base-path}/schemas/**", "!$test"]
          deny:
            - &comparer {pkg: github.com/fulldelta/fulldelta/comparer, desc: only pipeline compares}
            - &state {pkg: github.com/fulldelta/fulldelta/state, desc: only pipeline knows the state}
            - &publish {pkg: github.com/fulldelta/fulldelta/publish, desc: only pipeline knows the sinks}
            - &pipeline {pkg: github.com/fulldelta/fulldelta/pipeline, desc: only commands build on pipeline}
        comparer:
          files: ["${base-path}/comparer/**", "!$test"]
          deny: [*state, *publish, *pipeline]
        state:
          files: ["${base-path}/state/**", "!$test"]
          deny: [*comparer, *publish, *pipeline]
        publish:
          files: ["${base-path}/publish/**", "!$test"]
          deny: [*comparer, *state, *pipeline]
        source:
          files: ["${base-path}/internal/source/**", "!$test"]
          deny:
            - *comparer
            - *state
            - *publish
            - *pipeline
            - &warehouse {pkg: github.com/fulldelta/fulldelta/internal/warehouse, desc: only a database knows targets}
            - &db {pkg: github.com/fulldelta/fulldelta/internal/db$, desc: it must work with any database}
        warehouse:
          files: ["${base-path}/internal/warehouse/**", "!$test"]
          deny:
            - *comparer
            - *state
            - *publish
            - *pipeline
            - *db
            - &source {pkg: github.com/fulldelta/fulldelta/internal/source, desc: it reads no source}
        db:
          files: ["${base-path}/internal/db/**", "!$test"]
          deny: [*comparer, *state, *publish, *pipeline]
        capture:
          files: ["${base-path}/pipeline/internal/capture/**", "!$test"]
          deny:
            - *publish
            - {pkg: github.com/fulldelta/fulldelta/pipeline/internal/delivery, desc: a capture delivers nothing}
            - &connect {pkg: github.com/fulldelta/fulldelta/pipeline/internal/connect, desc: a step is given its connections}
        delivery:
          files: ["${base-path}/pipeline/internal/{delivery,archive,repair,recovery}/**", "!$test"]
          deny:
            - *source
            - *db
            - *connect
            - {pkg: github.com/fulldelta/fulldelta/pipeline/internal/capture, desc: it reads no source}
            - {pkg: github.com/fulldelta/fulldelta/pipeline/internal/config, desc: a step is given the settings that it needs}
        product:
          files: ["!${base-path}/internal/dev/**", "!${base-path}/internal/db/**", "!$test"]
          deny:
            - {pkg: github.com/fulldelta/fulldelta/internal/dev, desc: it is only for tests}
            - {pkg: github.com/fulldelta/fulldelta/internal/db/postgres, desc: only the list knows a database}
            - {pkg: github.com/fulldelta/fulldelta/internal/db/hana, desc: only the list knows a database}
            - {pkg: github.com/fulldelta/fulldelta/internal/db/mysql, desc: only the list knows a database}
        producer:
          files: ["${base-path}/cmd/producer/**", "!$test"]
          deny: [*comparer, *state, *publish]
        testenv:
          files: ["${base-path}/internal/dev/testenv/**"]
          list-mode: lax
          allow: [github.com/fulldelta/fulldelta/internal/dev/testenv]
          deny:
            - {pkg: github.com/fulldelta/fulldelta, desc: the checking consumer shares no code with the product}
            - {pkg: github.com/segmentio/kafka-go, desc: the checking consumer shares no Kafka client with the product}
  exclusions:
    presets: [std-error-handling] # unchecked Close, Flush, Remove and Fprint

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
