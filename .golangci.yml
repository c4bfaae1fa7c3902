version: "2"

run:
  build-tags: [e2e]
  tests: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - ginkgolinter
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        shipped:
          files: ["!$test", "!**/test/**"]
          deny:
            - pkg: github.com/capaks/cluster-api-provider-aks/test
              desc: shipped binaries link nothing from test/
        azure:
          files: ["**/azure/**", "!$test", "!**/controllers/**", "!**/test/**"]
          deny:
            - pkg: github.com/capaks/cluster-api-provider-aks/controllers
              desc: imports run from controllers to azure, never back
            - pkg: github.com/capaks/cluster-api-provider-aks/internal/lifecycle
              desc: imports run from lifecycle to azure, never back
        below-controllers:
          files: ["**/cmd/capaks/**", "**/internal/lifecycle/**"]
          deny:
            - pkg: github.com/capaks/cluster-api-provider-aks/controllers
              desc: what the command line shares with the controllers belongs in internal/lifecycle
        experimental:
          files: ["$all", "!**/exp/**"]
          deny:
            - pkg: github.com/capaks/cluster-api-provider-aks/exp
              desc: nothing outside exp/ depends on it
            - pkg: github.com/aws
              desc: only the add-on links the clients of registries
            - pkg: github.com/hashicorp/consul
              desc: only the add-on links the clients of registries
        simulator:
          files: ["**/test/azuresim/**"]
          deny:
            - pkg: github.com/capaks/cluster-api-provider-aks/azure
              desc: the simulator must not inherit the provider's mistakes
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages: [github.com/onsi/gomega, github.com/onsi/gomega/gstruct]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega, github.com/onsi/gomega/gstruct]
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/capaks/cluster-api-provider-aks]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
