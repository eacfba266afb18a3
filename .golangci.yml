version: "2"

run:
  timeout: 20m
  build-tags: [owners]

linters:
  default: standard
  enable:
    - bodyclose
    - contextcheck
    - depguard
    - errorlint
    - exhaustive
    - gosec
    - loggercheck
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - promlinter
    - revive
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        product:
          files: ["!**/lab/**"]
          deny:
            - {pkg: github.com/offramp-dev/offramp/lab, desc: the product has no lab-only path}
        resources:
          files: ["**/api/v1alpha1/**", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/apimachinery]
        http-api:
          files: ["**/api/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/offramp-dev/offramp, desc: the API only shows views}]
          allow: [github.com/offramp-dev/offramp/api/v1alpha1, github.com/offramp-dev/offramp/internal/view]
        aws-side:
          files: ["**/lb/**", "**/internal/fleet/**"]
          list-mode: lax
          deny:
            - {pkg: k8s.io, desc: it knows nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: it knows nothing of Kubernetes}
            - {pkg: github.com/offramp-dev/offramp, desc: it is a leaf}
          allow: [github.com/offramp-dev/offramp/api/v1alpha1]
        aws-sdk:
          files: ["!**/lb/**", "!**/internal/fleet/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2/service, desc: only lb and fleet call AWS}
        pure:
          files: ["**/controllers/internal/plan/**", "**/internal/view/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/settings
            - github.com/offramp-dev/offramp/lb
        every-replica:
          files: ["**/controllers/internal/hold/**", "**/internal/request/**", "**/internal/view/**", "!$test"]
          deny:
            - {pkg: github.com/offramp-dev/offramp/lb, desc: only the leader calls AWS}
        shared:
          files: ["**/offramp/internal/**", "**/internal/settings/**", "**/internal/request/**", "**/internal/probe/**", "!**/internal/cli/**"]
          deny:
            - {pkg: github.com/offramp-dev/offramp/controllers, desc: only the commands wire up the controllers}
        lab:
          files: ["**/lab/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/offramp-dev/offramp, desc: the lab judges the built binary from outside}]
          allow:
            - github.com/offramp-dev/offramp/lab
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/input
            - github.com/offramp-dev/offramp/internal/probe
            - github.com/offramp-dev/offramp/internal/settings

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/offramp-dev/offramp]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
