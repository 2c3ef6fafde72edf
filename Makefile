VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
GOARCH  ?= $(shell go env GOARCH)
PROFILE  = bench/training/cpu.pgo
BUILD    = go build -pgo=$(PROFILE) -ldflags '-s -w -X temblor/pipeline/stdlib.Version=$(VERSION)'

# The same for every target, so that they share one build cache.
export CGO_ENABLED := 0
export GOFLAGS     := $(shell go env GOFLAGS) -trimpath

# Tests run with released buffers overwritten, so that a stale borrow shows.
TEST_BINARY = $(CURDIR)/.cache/temblor-test
TEST        = TEMBLOR_TEST_BINARY=$(TEST_BINARY) go test

.PHONY: build run test test-binary test-race test-arm64 test-integration chaos lint bench compare clean

build: ## bin/temblor, static; GOARCH=arm64 cross-compiles
	GOARCH=$(GOARCH) $(BUILD) -o bin/temblor ./agent/cmd/temblor

run: build ## ship the sample logs through a flow
	cd configs/sample && ../../bin/temblor run main.troy

test-binary:
	go build -tags poison -ldflags '-s -w' -o $(TEST_BINARY) ./agent/cmd/temblor

test: test-binary ## needs only Go
	$(TEST) -tags poison ./...

test-integration: test-binary ## against real servers on loopback; .ci/run lists them
	$(TEST) -tags poison,integration -run Integration ./...

test-race: export CGO_ENABLED := 1
test-race: ## the concurrent core, and the binary's life cycle, under the race detector
	go build -race -tags poison -o $(TEST_BINARY)-race ./agent/cmd/temblor
	TEMBLOR_TEST_BINARY=$(TEST_BINARY)-race go test -tags poison ./agent/apptest/lifecycle
	go test -race -tags poison ./codec/value ./pipeline/ring ./pipeline/connector/...

test-arm64: ## the codecs' portable paths; needs qemu-user
	GOARCH=arm64 go test -short -exec qemu-aarch64 ./codec/...

chaos: test-binary ## 200 kills of an agent, and 50 faults among stations
	TEMBLOR_CHAOS_KILLS=200 TEMBLOR_CHAOS_RUNS=50 $(TEST) -p 1 -count 1 -timeout 30m -v -run Chaos ./agent/apptest/...

# A shared cache would name another checkout's files, whose nolint comments may be gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint:
	golangci-lint run --build-tags poison,integration ./...
	go vet -tags poison,integration ./...

bench: build ## BENCH=pattern picks benchmarks
	TEMBLOR_TEST_BINARY=$(CURDIR)/bin/temblor go test -p 1 -run '^$$' -bench '$(or $(BENCH),.)' -benchmem ./...

compare: build ## FLUENT_BIT=path TELEGRAF=path; ONLY=group[/rows] or all; COMPARE_FLAGS=-h says more
	$(BUILD) -tags noasm -o .cache/temblor-portable ./agent/cmd/temblor
	go run ./bench/compare -portable .cache/temblor-portable -fluent-bit '$(FLUENT_BIT)' -telegraf '$(TELEGRAF)' -only '$(ONLY)' $(COMPARE_FLAGS)

pgo: ## renews the profile that the compiler optimises by
	go test -o .cache/training.test -run '^$$' -bench . -benchtime 8s -cpuprofile $(PROFILE) ./bench/training

.PHONY: pgo bench-gate release

bench-gate: ## HEAD against the last tag, or BASE=commit; GATE_FLAGS=-h says more
	go run ./bench/gate -base '$(BASE)' $(GATE_FLAGS)

# Lines of a recipe, not prerequisites, so that they run in turn under -j too.
release: ## lint, tests and the gate, and only then packages
	@git diff --quiet HEAD || { echo 'release: commit your changes first, as the gate judges HEAD' >&2; exit 1; }
	$(MAKE) lint
	$(MAKE) test
	$(MAKE) bench-gate
	$(MAKE) packages

.PHONY: install uninstall packages test-packages
INSTALL_ENV = PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' DESTDIR='$(DESTDIR)'
ARCHES  ?= amd64 arm64
FORMATS ?= deb rpm tar
DIST    ?= dist

install: build ## PREFIX=/usr/local, SYSCONFDIR and DESTDIR
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && packaging/stage.sh "$$stage" bin/temblor && \
		install -D bin/temblor "$$stage/bin/temblor" && $(INSTALL_ENV) "$$stage/install.sh"

uninstall: ## keeps flows and queued data
	$(INSTALL_ENV) packaging/install.sh uninstall

packages: ## deb, rpm and tarballs in dist/; ARCHES and FORMATS pick some
	VERSION='$(VERSION)' BUILD="$(BUILD)" ARCHES='$(ARCHES)' FORMATS='$(FORMATS)' DIST='$(DIST)' BINARY='$(BINARY)' packaging/build.sh

test-packages: build ## also builds for arm64 and from a clone; docs/installing.md lists what it needs
	TEMBLOR_TEST_BINARY=$(CURDIR)/bin/temblor TEMBLOR_TEST_BUILDS=1 go test -count 1 -tags integration -v ./agent/apptest/service

clean:
	rm -rf bin dist .cache
