PKGS      ?= ./...
TESTFLAGS ?=
FUZZTIME  ?= 10s
VERSION   ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

TOOLS         ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fulldelta
CONDA         := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) micromamba)
LINT_VERSION  := 2.12.2
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF       := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
AIRFLOW_VERSION := 3.3.2
AIRFLOW       := $(TOOLS)/airflow-$(AIRFLOW_VERSION)/bin/airflow
COMPOSE       ?= $(or $(shell command -v docker-compose),$(TOOLS)/docker-compose/bin/docker-compose)

# Where the test servers put Java and Maven if the machine has none.
WITH_JAVA := PATH="$(TOOLS)/java/bin:$(TOOLS)/mvn/bin:$$PATH"

# A race ends the process at once, so that it shows in one that a test would kill; and no process waits as it exits.
WITH_RACE := GORACE='halt_on_error=1 atexit_sleep_ms=0'

# The profile of cmd/producer would have every package compiled a second time. The long checks do use it.
test race ci-test fuzz pooler mysql: export GOFLAGS += -pgo=off

.PHONY: help build dist image image-check test race ci-test fuzz interop soak operators workers mirror partial logins pooler mysql airflow dist-check bench profile services \
	lint api-check api-record kubernetes-check compose-check bin/withservers

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/producer
	CGO_ENABLED=0 go build -trimpath -o bin/producer ./cmd/producer

dist: ## Build the release archives in dist/ (VERSION=v1.0.0 PLATFORMS=linux/amd64)
	scripts/dist '$(VERSION)' $(PLATFORMS)

image: ## Build the container image fulldelta:VERSION; needs a Docker engine
	docker build --build-arg VERSION='$(VERSION)' --tag 'fulldelta:$(VERSION)' .

image-check: ## Build the image with buildah and run demo from it (STAND_INS=1 where no image registry can be reached)
	scripts/image-check '$(VERSION)' $(if $(STAND_INS),stand-ins)

test: bin/withservers ## Run the tests on real PostgreSQL, MariaDB, Kafka and S3 (PKGS=./state TESTFLAGS='-run X -v')
	$(WITH_JAVA) FULLDELTA_INTEROP=$(INTEROP) bin/withservers go test -count=1 -timeout 30m $(TESTFLAGS) $(PKGS)

race: bin/withservers ## Run the tests under the race detector, which needs a C compiler (PKGS, TESTFLAGS)
	$(WITH_JAVA) $(WITH_RACE) CGO_ENABLED=1 bin/withservers go test -count=1 -race -timeout 60m $(TESTFLAGS) $(PKGS)

ci-test: bin/withservers ## Run the tests as CI does, with the race detector where there are goroutines (PKGS)
	$(WITH_JAVA) $(WITH_RACE) FULLDELTA_INTEROP=$(INTEROP) bin/withservers scripts/ci-test $(PKGS)

fuzz: bin/withservers ## Run the property tests from a new seed, and fuzz the parsers (SEED=7 FUZZTIME=1m PKGS)
	$(WITH_JAVA) bin/withservers scripts/fuzz '$(SEED)' $(FUZZTIME) $(PKGS)

interop: ## Have Python, Java, Spark and Debezium read what was written (INTEROP=short leaves out the last two)
	$(MAKE) test PKGS=./internal/dev/interop TESTFLAGS=-v INTEROP=$(or $(INTEROP),long)

soak: bin/withservers ## Kill and pause the producer and restart three brokers, for some minutes (KILLS=1000 SEEDS=1 SEED=1)
	FULLDELTA_SOAK=1 $(foreach v,KILLS SEEDS SEED,FULLDELTA_SOAK_$v='$($v)') \
	bin/withservers go test -count=1 -v -timeout 0 -p 1 -run 'TestCluster|TestFullSoak' ./internal/dev/servers ./internal/dev/soak

operators: bin/withservers ## Play the operator in a random walk (SEED=1 SEEDS=50 STEPS=5000 SHRINK=120 WALK BINARY OVERLAY)
	FULLDELTA_OPERATORS=1 $(foreach v,SEED SEEDS STEPS SHRINK WALK,FULLDELTA_OPERATORS_$v='$($v)') \
	$(foreach v,BINARY OVERLAY,FULLDELTA_OPERATORS_$v='$(abspath $($v))') \
	$(WITH_JAVA) bin/withservers go test -count=1 -v -parallel 4 -timeout 120m -run TestFullWalk ./internal/dev/operators

workers: bin/withservers ## Kill and overlap four workers that share 200 tables and a bucket
	FULLDELTA_SOAK=1 bin/withservers go test -count=1 -v -timeout 35m -run TestFullWorkers ./internal/dev/soak

mirror: bin/withservers ## Mirror 15 tables with constraints while they change, and kill run and load (SEED=1 ROUNDS=200)
	FULLDELTA_SEED=$(SEED) FULLDELTA_MIRROR_ROUNDS=$(or $(ROUNDS),200) \
	$(WITH_JAVA) bin/withservers go test -count=1 -v -timeout 60m -run TestFullMirror ./internal/dev/mirror

partial: bin/withservers ## Judge windows, slices and "read: changed" while their tables are written (SEED=1 ROUNDS=300)
	FULLDELTA_SEED=$(SEED) FULLDELTA_PARTIAL_ROUNDS=$(or $(ROUNDS),300) \
	$(WITH_JAVA) bin/withservers go test -count=1 -v -timeout 60m -run TestFullPartialRuns ./internal/dev/partial

logins: bin/withservers ## Deliver and load with tokens that last 4 seconds, on a real broker and OAuth server
	FULLDELTA_LOGINS=1 $(WITH_JAVA) bin/withservers go test -count=1 -v -timeout 15m -run TestLogins ./internal/dev/logins

# The conformance and group tests, but for those that cannot apply: PgBouncer is not for HANA, MySQL or files, and
# the test of a failover has servers of its own.
POOLED   = $(shell sed -n 's/^func \(Test[A-Za-z]*\).*/\1/p' pipeline/conformance*_test.go pipeline/group_test.go | paste -sd '|' -)
UNPOOLED = $(shell sed -n 's/^func \(Test[A-Za-z]*\).*/\1/p' pipeline/conformance_hana*_test.go | paste -sd '|' -)|HANA|MySQL|DatedFiles|FollowsThePrimary

pooler: bin/withservers ## Run the conformance and group tests through PgBouncer, with a pool of one connection (TESTFLAGS)
	@$(WITH_JAVA) FULLDELTA_POOLER=1 bin/withservers go test -count=1 -timeout 30m -skip '$(UNPOOLED)' \
		-run '^($(POOLED)|TestATrialPassesAndLeavesNothingBehind|TestViewBehindPgBouncer)$$' $(TESTFLAGS) ./pipeline ./internal/db/postgres

# The tests that every source must pass.
OF_SOURCES = $(shell awk -F '[^A-Za-z]' 'FNR == 1 || /^func /{name = $$2} /onEachSource|mysqlEngine/ && name ~ /^Test/ {print name}' pipeline/*_test.go | sort -u | paste -sd '|' -)

mysql: bin/withservers ## Run MariaDB's tests on MySQL, from conda-forge (TESTFLAGS)
	@$(WITH_JAVA) bin/withservers -mysql sh -c 'go test -count=1 "$$@" ./internal/db/mysql && go test -count=1 -run "$$0" "$$@" ./pipeline' \
		'MySQL|^($(OF_SOURCES))$$' $(TESTFLAGS)

airflow: bin/withservers $(AIRFLOW) ## Run the example DAG on a real Airflow, and kill a task
	FULLDELTA_AIRFLOW=$(AIRFLOW) bin/withservers go test -count=1 -v -timeout 20m -run TestAirflow ./internal/dev/deploy

dist-check: dist bin/withservers ## Try the archives, and go install and embedding of the last commit, outside the checkout
	FULLDELTA_DIST='$(VERSION)' bin/withservers go test -count=1 -v -timeout 20m -run TestDist ./internal/dev/deploy

bench: build bin/withservers ## Measure speed and memory (ROWS=5000000 ROUNDS=3 ONLY=core,peers CHART=docs/performance.svg BINARY=older)
	@go build -o bin/bench ./internal/dev/bench
	@$(WITH_JAVA) bin/withservers -optimize bin/bench -rows $(or $(ROWS),5000000) -rounds $(or $(ROUNDS),3) -only '$(ONLY)' -chart '$(CHART)' -older '$(abspath $(BINARY))'

profile: bin/withservers ## Renew cmd/producer/default.pgo, by which the compiler optimises the binary
	@$(WITH_JAVA) bin/withservers -optimize scripts/profile

services: bin/withservers ## Start PostgreSQL, MariaDB, Kafka and S3, print their variables and wait
	@bin/withservers

# A cache for each checkout: findings are stored with their full paths, so a shared cache would have the //nolint
# lines looked up in another checkout, which may differ or be gone.
lint: export GOLANGCI_LINT_CACHE = $(TOOLS)/lint-cache$(CURDIR)
lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(GOLANGCI_LINT) run $(PKGS)
	cd internal/dev/kubecheck && $(GOLANGCI_LINT) run

api-check: $(APIDIFF) ## Compare the exported Go API with its record
	scripts/api $(APIDIFF) check

api-record: $(APIDIFF) ## Add new exported names to that record
	scripts/api $(APIDIFF) record

kubernetes-check: ## Check examples/kubernetes against Kubernetes' API types; needs no cluster
	cd internal/dev/kubecheck && go test -count=1 .

compose-check: $(COMPOSE) ## Validate docker-compose.yml; needs no Docker engine
	$(COMPOSE) config --quiet

# Built, because `go run` would not pass on the signal that stops the servers.
bin/withservers:
	@go build -o $@ ./internal/dev/servers/cmd/withservers

$(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint:
	@echo "golangci-lint is missing: installing conda-forge's $(LINT_VERSION) in $(dir $(@D))"
	$(CONDA) create --yes --quiet --prefix $(dir $(@D)) --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(AIRFLOW):
	@echo "Airflow is missing: installing $(AIRFLOW_VERSION) in $(dir $(@D))"
	python3 -m venv $(dir $(@D))
	$(@D)/pip install --quiet --no-compile apache-airflow==$(AIRFLOW_VERSION)

$(TOOLS)/docker-compose/bin/docker-compose:
	@command -v micromamba >/dev/null || { echo "docker-compose is missing: install it, or install micromamba and it will be fetched"; exit 1; }
	@echo "docker-compose is missing: installing conda-forge's in $(TOOLS)/docker-compose"
	micromamba create --yes --quiet --prefix $(TOOLS)/docker-compose --override-channels --channel conda-forge docker-compose
