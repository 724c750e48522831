version: "2"

linters:
  default: standard # errcheck, ineffassign, staticcheck, unused
  disable:
    - govet # CI runs go vet itself
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - intrange
    - misspell
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: superfluous-else
        - name: unreachable-code
    staticcheck:
      # The QF checks are suggestions for editors, and errors may start with an operator's name.
      checks: [all, -QF*, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
  build-tags: [norunner] # see tenonbeam/prism_test.go
