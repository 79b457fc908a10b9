version: "2"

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
    # The directions in which the five packages may import each other. internal/ is open to all.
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
