version: "2"

run:
  tests: true
  build-tags: [live]

linters:
  # errcheck, govet, ineffassign, staticcheck and unused. Not misspell: the spelling here is British.
  default: standard
  enable:
    - errorlint # errors are wrapped, so == and type assertions miss them
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
