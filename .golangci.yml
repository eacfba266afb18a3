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
    - gocognit
    - gosec
    - lll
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
    gocognit:
      min-complexity: 15
    lll:
      line-length: 120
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
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: the API only shows views}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/status/view
        core:
          files: ["**/internal/core/**", "**/internal/status/view/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - k8s.io/apimachinery
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/core
            - github.com/offramp-dev/offramp/internal/settings$
        core-model:
          files: ["**/core/model/**", "**/core/words/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: it is what the rest of the core builds on}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/settings$
            - github.com/offramp-dev/offramp/internal/core/words
        core-route:
          files: ["**/core/route/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: a route needs only the model}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/settings$
            - github.com/offramp-dev/offramp/internal/core/model
        core-stages:
          files: ["**/core/evidence/**", "**/core/claim/**", "**/core/target/**", "**/core/drain/**", "**/core/verdict/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: only plan puts the stages together}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/settings$
            - github.com/offramp-dev/offramp/internal/core/model
            - github.com/offramp-dev/offramp/internal/core/route
            - github.com/offramp-dev/offramp/internal/core/evidence
            - github.com/offramp-dev/offramp/internal/core/words
        aws-side:
          files: ["**/lb/**", "**/internal/aws/autoscaling/**", "**/internal/aws/notice/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: it only talks to AWS}
            - {pkg: k8s.io, desc: it knows nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: it knows nothing of Kubernetes}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/core/model
        aws-sdk:
          files: ["!**/lb/**", "!**/internal/aws/**", "!**/lab/**"]
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2/service, desc: only lb and internal/aws call AWS}
        kube:
          files: ["**/internal/kube/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: it only reads and writes the cluster}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/core
            - github.com/offramp-dev/offramp/internal/kube
            - github.com/offramp-dev/offramp/internal/aws/notice
            - github.com/offramp-dev/offramp/internal/settings$
            - github.com/offramp-dev/offramp/internal/status/store
        status:
          files: ["**/internal/status/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: it only shows what others have decided}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/core
            - github.com/offramp-dev/offramp/internal/kube
            - github.com/offramp-dev/offramp/internal/aws
            - github.com/offramp-dev/offramp/internal/settings
            - github.com/offramp-dev/offramp/internal/status
            - github.com/offramp-dev/offramp/lb
        settings:
          files: ["**/internal/settings/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: everything else reads the settings}
          allow:
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/settings
        every-replica:
          files: ["**/controllers/internal/webhook/**", "!$test"]
          deny:
            - {pkg: github.com/offramp-dev/offramp/lb, desc: only the leader calls AWS}
            - {pkg: github.com/offramp-dev/offramp/internal/aws/autoscaling, desc: only the leader calls AWS}
        controllers:
          files: ["**/controllers/**", "**/internal/agent/**", "!$test"]
          deny:
            - {pkg: github.com/offramp-dev/offramp/internal/cli, desc: the commands come last}
        lab:
          files: ["**/lab/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/offramp-dev/offramp, desc: the lab judges the built binary from outside}
          allow:
            - github.com/offramp-dev/offramp/lab
            - github.com/offramp-dev/offramp/api/v1alpha1
            - github.com/offramp-dev/offramp/internal/cli/probe
            - github.com/offramp-dev/offramp/internal/agent/witness
            - github.com/offramp-dev/offramp/internal/settings
  exclusions:
    rules:
      # The limits on length and complexity are for the product.
      - linters: [gocognit, lll]
        path: (^|/)(lab|tools)/|_test\.go$
      # Neither a struct tag nor a marker can be wrapped.
      - linters: [lll]
        source: ' doc:"|^// \+kubebuilder:'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/offramp-dev/offramp]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
