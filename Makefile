SHELL := /bin/sh
.DEFAULT_GOAL := help

# The race detector needs a C compiler. Without one, the tests still run.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GENERATED := api/v1alpha1/zz_generated.deepcopy.go charts/offramp/definitions charts/offramp/README.md charts/offramp/ranges.yaml charts/offramp/dashboards docs/reference.md
IMAGE ?= offramp
REGISTRY ?= ghcr.io/offramp-dev

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/offramp
	go build -buildvcs=auto -o bin/offramp ./cmd/offramp

.PHONY: image
image: ## Build dist/offramp-image.tar for amd64 and arm64; with IMAGE=REGISTRY/REPOSITORY PUSH=1, push it
	go -C tools/release run . -image '$(IMAGE)' $(if $(filter 1 true yes,$(PUSH)),-push) image

.PHONY: dist
dist: ## Put the binaries and the packaged chart in dist
	go -C tools/release run . dist

.PHONY: release
release: bin/lab ## Build a whole release into dist/VERSION, with VERSION=v0.1.0; with REGISTRY=HOST/PATH PUSH=1, push its image and chart
	go -C tools/release run . -helm "$$(bin/lab helm)" -version '$(VERSION)' -registry '$(REGISTRY)' $(if $(filter 1 true yes,$(PUSH)),-push) release

.PHONY: demo
demo: bin/lab ## Run a drain, a rollout and a scale-in, without and with offramp
	@bin/lab demo

# The lab's tests skip Go's test cache, which cannot see the offramp binary change.
.PHONY: test
test: ## Run the unit tests, the API server tests and the scenarios tagged ci
	@$(if $(RACE),,echo "No C compiler was found, so the race detector is off.")
	@echo "Building the lab. The first time takes a few minutes."
	@go run $(RACE) ./lab binaries
	go test $(RACE) -shuffle=on $$(go list ./... | grep -v '/lab/suite$$')
	HELM="$$(go run $(RACE) ./lab helm)" go -C tools/release test $(RACE) .
	go test $(RACE) -count=1 -parallel=4 -timeout=30m -v ./lab/suite

.PHONY: e2e
e2e: bin/lab ## Run the scenarios tagged e2e or real on real nodes, or with ONLY=ci those also tagged ci; needs root and Linux
	go test -count=1 -parallel=2 -timeout=40m -v ./lab/suite -run TestRealNodes -real-nodes "$(CURDIR)/bin/lab" $(if $(filter ci,$(ONLY)),-ci)

.PHONY: e2e-upgrade
e2e-upgrade: bin/lab ## Upgrade the first release in mid-hold, and roll back to it; needs root, Linux and the git history
	go test -count=1 -parallel=2 -timeout=30m -v ./lab/suite -run 'TestRealNodes/^release-' -real-nodes "$(CURDIR)/bin/lab"

.PHONY: e2e-neighbours
e2e-neighbours: bin/lab ## Test with the real proxies and removers, and on the oldest and the newest Kubernetes; needs micromamba, root and Linux
	go test -count=1 -parallel=4 -timeout=60m -v ./lab/suite -run 'TestTheImitation|TestTheRealRemovers' -neighbours
	go test -count=1 -parallel=4 -timeout=30m -v ./lab/suite -run TestScenarios -kubernetes 1.30
	go test -count=1 -parallel=4 -timeout=60m -v ./lab/suite -run TestScenarios -kubernetes 1.37
	go test -count=1 -parallel=2 -timeout=30m -v ./lab/suite -run 'TestRealNodes/^real-' -real-nodes "$(CURDIR)/bin/lab"

.PHONY: scenarios
scenarios: bin/lab ## Run every scenario, several at a time, in about an hour
	@bin/lab binaries
	go test -count=1 -parallel=4 -timeout=90m -v ./lab/suite -run TestScenarios -all

.PHONY: e2e-owners
e2e-owners: bin/lab ## Test against the real AWS controllers and moto; needs micromamba, root and Linux
	go test -tags owners -count=1 -timeout=60m -v ./lab/owners -lab "$(CURDIR)/bin/lab"

.PHONY: check-dashboards
check-dashboards: bin/lab ## Try the dashboards and the alerts on a real Prometheus; needs Debian
	@bin/lab binaries
	go test -count=1 -v ./lab/suite -run 'TestEveryPanel|TestEveryAlert' -prometheus

.PHONY: bench
bench: ## Measure speed and cost against their targets, in about 70 minutes; JSON=1 prints a list
	@go build -o bin/lab ./lab
	@bin/lab bench $(if $(filter 1 true yes,$(JSON)),--json) $(PARTS)

.PHONY: mutants
mutants: ## Remove each guard in turn, and fail if no test notices
	go run ./tools/mutants

.PHONY: deflake
deflake: ## Repeat the tests until one fails
	while $(MAKE) test; do :; done; exit 1

.PHONY: lint
lint: bin/golangci-lint ## Run go vet and golangci-lint
	go vet ./...
	bin/golangci-lint run
	cd tools/release && go vet . && ../../bin/golangci-lint run
	cd tools/dashboards && go vet . && ../../bin/golangci-lint run
	cd tools/karpenter && go vet . && ../../bin/golangci-lint run

.PHONY: generate
generate: bin/controller-gen bin/helm-docs ## Write the deep copies, the CRDs, the dashboards and the references
	bin/controller-gen object crd paths=./api/v1alpha1 output:crd:dir=charts/offramp/definitions
	bin/helm-docs --chart-search-root=charts --sort-values-order=file --log-level=warn
	go -C tools/dashboards run . ../../charts/offramp/dashboards
	go run ./tools/reference

.PHONY: verify
verify: ## Fail if a generated file or go.mod is stale
	go mod tidy -diff
	go -C tools/release mod tidy -diff
	go -C tools/dashboards mod tidy -diff
	go -C tools/karpenter mod tidy -diff
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && \
	tar -cf - $(GENERATED) | tar -xf - -C "$$before" && \
	$(MAKE) --no-print-directory generate && \
	for path in $(GENERATED); do \
		diff -ru "$$before/$$path" "$$path" || { echo "$$path was stale: commit what make generate wrote."; exit 1; }; \
	done

.PHONY: bin/lab
bin/lab:
	@echo "Building the lab. The first time takes a few minutes."
	@go build -o $@ ./lab

bin/controller-gen: tools/generate/go.mod
	go -C tools/generate build -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

bin/helm-docs: tools/chartdocs/go.mod
	go -C tools/chartdocs build -o ../../$@ github.com/norwoodj/helm-docs/cmd/helm-docs

bin/golangci-lint: tools/lint/go.mod
	go -C tools/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
