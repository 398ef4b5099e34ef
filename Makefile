GO ?= go
GOLANGCI_LINT ?= golangci-lint
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# The e2e tests mostly wait for Slurm, so more of them than cores run at once.
E2E_PARALLEL ?= 16

# One setting for every target, so that they all share one build of the AWS SDK.
export CGO_ENABLED := 0

.PHONY: build demo test lint e2e bench clean

build:
	$(GO) build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/scalerd ./cmd/scalerd

demo: build
	bin/scalerd demo

test:
	$(GO) test ./...

lint:
	$(GO) vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...

e2e:
	$(GO) test -tags e2e -count=1 -timeout 15m -parallel $(E2E_PARALLEL) ./e2e/...

# With TRACES=DIR, the tables of docs/benchmark.md; without, Go's benchmarks.
bench:
ifdef TRACES
	@$(GO) run ./internal/replay/bench "$(TRACES)"
else
	$(GO) test -run '^$$' -bench . -benchmem ./...
endif

clean:
	rm -rf bin dist
