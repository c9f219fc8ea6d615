# Every module but e2e and the tool modules.
MODULES := $(filter-out ./e2e ./tools/%,$(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './.*' -not -path '*/testdata/*' -not -path './dist/*' | sort)))
TOOLS := $(CURDIR)/.tools
# Flags for go test, such as -race.
TESTFLAGS ?=
# The packages that have a portable twin under the purego build tag, and their users.
PUREGO := ./bridge/... ./internal/otlp/wire $(addprefix ./internal/recorder/,clock export/sdkspan payload proc ring spanoption)

export PATH := $(TOOLS)/bin:$(TOOLS)/node/bin:$(TOOLS)/profiler-cli/node_modules/.bin:$(PATH)

each = set -e; for m in $(1); do (cd $$m && $(2)); done

.PHONY: test e2e lint cross dist bench tidy generate tools jdks

test:
	@$(call each,$(MODULES),go test $(TESTFLAGS) ./...)
	go test $(TESTFLAGS) -tags purego $(PUREGO)
	go test -C bridge/instrumentationtest $(TESTFLAGS) -tags purego
	go test $(TESTFLAGS) -tags spanmark_off -run CompiledAway ./bridge

e2e: tools $(TOOLS)/kafka
	cd e2e && go test $(TESTFLAGS) -count=1 -timeout 45m ./...

lint: $(TOOLS)/bin/golangci-lint
	@$(call each,$(MODULES) ./e2e,echo lint $$m && go mod tidy -diff && go vet ./... && golangci-lint run --config $(CURDIR)/.golangci.yml ./...)
	golangci-lint run --build-tags purego,spanmark_off $(PUREGO)

cross:
	GOOS=linux GOARCH=arm64 go build ./...
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...

# PLATFORMS narrows the run: make dist VERSION=v0.1.0 PLATFORMS=linux/amd64
VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	tools/dist.sh '$(VERSION)' $(PLATFORMS)

# BENCH narrows the run: make bench BENCH=Recorder
bench: tools
	@$(call each,$(sort $(dir $(shell grep -rl --include='*_test.go' '^func BenchmarkGoal$(BENCH)' .))),go test -run '^$$' -bench '^BenchmarkGoal$(BENCH)' -benchtime 1x -timeout 60m)

tidy:
	@$(call each,$(MODULES) ./e2e,go mod tidy)

generate: $(TOOLS)/bin/mdatagen
	@$(call each,$(MODULES),go generate ./...)

$(TOOLS)/bin/mdatagen $(TOOLS)/bin/builder:
	cd tools/$(@F) && go build -o $@ go.opentelemetry.io/collector/cmd/$(@F)

tools: $(TOOLS)/bin/jaeger $(TOOLS)/bin/builder $(TOOLS)/profiler-cli/node_modules/.bin/profiler-cli

$(TOOLS)/bin/jaeger: | tools/jaeger/go.mod
	cd tools/jaeger && go build -o $@ github.com/jaegertracing/jaeger/cmd/jaeger

$(TOOLS)/bin/golangci-lint: | tools/lint/go.mod
	cd tools/lint && go build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

# profiler-cli needs Node 24. Where PATH has an older one, conda-forge's is installed.
$(TOOLS)/profiler-cli/node_modules/.bin/profiler-cli: | tools/profiler-cli/package.json
	node -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)' || micromamba create -y -q -p $(TOOLS)/node -c conda-forge nodejs=24
	mkdir -p $(TOOLS)/profiler-cli
	cp tools/profiler-cli/package.json $(TOOLS)/profiler-cli/
	npm install --no-audit --no-fund --prefix $(TOOLS)/profiler-cli

# The folder gets its name only once it has every jar, and is made anew when the pin changes.
$(TOOLS)/kafka: tools/kafka/pom.xml
	rm -rf $@ $@.partial
	mvn -B -q -f $< dependency:copy-dependencies -DoutputDirectory=$@.partial
	mv $@.partial $@

# The JFR tests use each of these that is there, besides the JDK on PATH.
jdks: $(addprefix $(TOOLS)/jdk,11 21 25)

$(TOOLS)/jdk%:
	micromamba create -y -q -p $@ -c conda-forge openjdk=$*
