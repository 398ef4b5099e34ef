GO ?= go
GOLANGCI_LINT ?= golangci-lint
NFPM_VERSION := 2.45.2

# The latest release in the changelog, and a number that rises with each commit.
RELEASE := $(shell sed -n 's/^## \([0-9][0-9.]*\).*/\1/p' CHANGELOG.md | sed 1q)
REVISION ?= $(shell git rev-list --count HEAD 2>/dev/null || echo 1)
VERSION ?= $(RELEASE)+$(shell git describe --always --dirty 2>/dev/null || echo devel)

BIN ?= bin/scalerd
PREFIX ?= /usr/local
ARCHS ?= amd64 arm64
FORMATS ?= deb rpm
DIST ?= dist

# The e2e tests mostly wait for Slurm, so more of them than cores run at once.
E2E_PARALLEL ?= 16

# One setting for every target, so that they all share one build of the AWS SDK.
export CGO_ENABLED := 0

BUILD = $(GO) build -ldflags '-s -w -X main.version=$(VERSION)'
NFPM := $(CURDIR)/.tools/nfpm-$(NFPM_VERSION)/nfpm

.PHONY: install uninstall package build demo test lint e2e e2e-replay e2e-others faults fuzz teeth bench clean

build:
	$(BUILD) -o $(BIN) ./cmd/scalerd

# After "make build" this is up to date, so that "sudo make install" needs no Go.
$(BIN): go.mod $(shell find cmd internal -type f)
	$(BUILD) -o $@ ./cmd/scalerd

install: $(BIN)
	packaging/stage.sh $(BIN) '$(DESTDIR)' '$(PREFIX)'
	[ -n '$(DESTDIR)' ] || packaging/postinstall.sh

uninstall:
	[ -n '$(DESTDIR)' ] || SCALERD='$(PREFIX)/bin/scalerd' packaging/preremove.sh remove
	cd '$(DESTDIR)$(PREFIX)' && rm -rf bin/scalerd lib/systemd/system/scalerd.service share/scalerd share/man/man1/scalerd*.1.gz \
		share/bash-completion/completions/scalerd share/zsh/site-functions/_scalerd share/fish/vendor_completions.d/scalerd.fish
	[ -n '$(DESTDIR)' ] || packaging/postremove.sh

package: $(BIN) $(NFPM)
	rm -rf $(DIST)/root
	packaging/stage.sh $(BIN) $(DIST)/root /usr
	set -e; for arch in $(ARCHS); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -o $(DIST)/scalerd-linux-$$arch ./cmd/scalerd; \
		install -m 755 $(DIST)/scalerd-linux-$$arch $(DIST)/root/usr/bin/scalerd; \
		for format in $(FORMATS); do \
			ROOT=$(DIST)/root ARCH=$$arch RELEASE=$(RELEASE) REVISION=$(REVISION) \
				$(NFPM) package --config packaging/nfpm.yaml --packager $$format --target $(DIST); \
		done; \
	done
	rm -r $(DIST)/root

$(NFPM):
	GOBIN=$(@D) $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

demo: build
	$(BIN) demo

# Another RAPID_SEED gives the property tests other cases.
RAPID_SEED ?= 1
test:
	RAPID_SEED=$(RAPID_SEED) $(GO) test ./...

lint:
	$(GO) vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...

# The packages take turns, or they would slow each other's daemons. e2e/replay
# sleeps for most of its six minutes, so it runs beside them.
E2E_TEST = $(GO) test -tags e2e -count=1 -p 1 -timeout 15m -parallel $(E2E_PARALLEL)
E2E_OTHERS = $(filter-out %/replay,$(shell $(GO) list -e -tags e2e ./e2e/...))
e2e:
	$(MAKE) -j2 e2e-replay e2e-others
e2e-replay:
	$(E2E_TEST) ./e2e/replay
e2e-others:
	$(E2E_TEST) $(E2E_OTHERS)

# One process for each thousand histories, so that memory stays small.
SEEDS ?= 100000
faults:
	$(GO) test -c -o bin/simtest ./internal/sim/simtest
	for first in $$(seq 1 1000 $(SEEDS)); do \
		echo "from seed $$first"; bin/simtest -test.run TestRandomHistories -first-seed $$first -seeds 1000 || exit; \
	done

# Go fuzzes one target at a time. What it finds lands in the package's testdata/fuzz, and is a test from then on.
FUZZTIME ?= 15s
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ target; do \
		$(GO) test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done

teeth:
	$(GO) run ./internal/sim/teeth

# With TRACES=DIR, the tables of docs/benchmark.md; without, those of docs/performance.md.
bench:
ifdef TRACES
	@$(GO) run ./internal/replay/bench "$(TRACES)"
else
	$(GO) test -run '^$$' -bench . -benchmem ./...
	$(GO) test -tags e2e -run '^$$' -bench . -benchtime 5x -timeout 30m ./e2e/bench
endif

clean:
	rm -rf bin dist
