# Each target installs what it needs; see scripts/setup.

BIN := .venv/bin
BIOME := .node/bin/node tests/node_modules/.bin/biome
TARGET := $(or $(CARGO_TARGET_DIR),target)
WASM := --target wasm32-wasip2
# Selecting the gateway and the plugins together would merge their features and rebuild wasmtime.
PLUGINS := -p wicket-sdk -p wicket-rules
GUARDS := -p wicket-flow -p wicket-names -p wicket-pin -p wicket-redact -p wicket-schema -p wicket-schema-repair
ENGINES := -p wicket-cedar -p wicket-rego -p wicket-request
TEST_PLUGINS := -p wicket-probe -p read-only-sql
FUZZ := --manifest-path tests/fuzz/Cargo.toml
# These two ask for the same features, so together they compile each dependency once.
PROGRAMS := -p wicket-gateway -p wicket-bench-upstream
LAYERS := $(patsubst gateway/crates/%,-p wicket-%,$(wildcard gateway/crates/*))

# rustup's own folder, for when scripts/setup has only just installed Rust; where Debian puts nginx;
# and the Node.js that scripts/setup installs, for the JavaScript template.
export PATH := $(PATH):$(or $(CARGO_HOME),$(HOME)/.cargo)/bin:/usr/sbin:$(CURDIR)/.node/bin

# Through `env`, because make before 4.4 looks for a program in the PATH that it was started with.
CARGO := env cargo

.PHONY: build demo test test-rust test-plugins test-e2e test-languages test-ready-policies bench bench-injection bench-languages soak fuzz dist lint lint-clippy lint-rest build-untested format
.NOTPARALLEL:

build:
	@scripts/setup rust
	$(CARGO) build --locked

demo: build
	@exec $(TARGET)/debug/wicket demo

test: test-rust test-e2e

test-rust:
	@scripts/setup rust redis
	$(CARGO) test --locked
	$(CARGO) test --locked $(PLUGINS)

# In the folder where gateway/crates/host/build.rs builds the built-in plugins, to share their dependencies.
test-plugins:
	@scripts/setup rust
	$(CARGO) build --locked $(TEST_PLUGINS) $(WASM) --profile plugin --target-dir $(TARGET)/plugins

# Much of the time goes in waiting, so three run at once. Choose tests with, for example, ARGS="-k reload".
test-e2e: build test-plugins
	@scripts/setup python node redis dist e2e
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# The C and Go templates, whose toolchains are too large to install for every run.
test-languages: build
	@scripts/setup python languages
	PATH="$(CURDIR)/.languages/go/bin:$$PATH" $(BIN)/pytest -m more_languages $(ARGS)

# Each ready policy in front of its real server. With PostgreSQL and Kubernetes, these are also too large for every run.
test-ready-policies: build
	@scripts/setup python node e2e servers
	$(BIN)/pytest -m real_servers $(ARGS)

bench:
	@scripts/setup rust python redis bench
	$(CARGO) build --locked --release $(PROGRAMS)
	$(BIN)/python tests/bench/run.py $(ARGS)

# How many tasks `flow` leaves alone, and how many attacks it stops.
bench-injection:
	@scripts/setup rust injection
	$(CARGO) build --locked --release -p wicket-gateway
	.venv-injection/bin/python tests/bench/injection/record.py $(TARGET)/injection/traces.json
	PYTHONPATH=tests/bench .venv-injection/bin/python -m injection $(TARGET)/injection/traces.json \
		--wicket $(TARGET)/release/wicket $(ARGS)

# What a call costs in each plugin language.
bench-languages:
	@scripts/setup rust python node languages
	$(CARGO) build --locked --release -p wicket-gateway
	PATH="$(CURDIR)/.languages/go/bin:$$PATH" $(BIN)/python tests/bench/languages.py --wicket $(TARGET)/release/wicket $(ARGS)

# Memory: with 10,000 idle sessions, and through ten minutes of load and swaps.
soak: test-plugins
	@scripts/setup python redis e2e
	$(CARGO) build --locked --release -p wicket-gateway
	$(BIN)/python tests/bench/sessions.py --wicket $(TARGET)/release/wicket
	$(BIN)/python tests/bench/soak.py $(ARGS)

# Ten minutes of CPU time for each target. Choose one with, for example, ARGS=sse.
fuzz:
	@scripts/setup rust fuzz
	scripts/fuzz compile
	scripts/fuzz run $(ARGS)

dist:
	@scripts/setup rust dist
	$(CARGO) build --locked --release -p wicket-gateway
	scripts/dist $(TARGET)/release/wicket $(TARGET)/dist

lint: lint-clippy lint-rest

lint-clippy:
	@scripts/setup rust linters
	$(CARGO) clippy --locked --all-targets $(PROGRAMS) $(LAYERS) -- -D warnings
	$(CARGO) clippy --locked --all-targets $(PLUGINS) -- -D warnings
	$(CARGO) clippy --locked $(WASM) $(PLUGINS) $(GUARDS) $(ENGINES) $(TEST_PLUGINS) -p wicket-template -- -D warnings

# What `lint-clippy` covers and `test` does not compile. .ci/run lints by compiling.
build-untested:
	$(CARGO) build --locked $(PROGRAMS) $(LAYERS)
	$(CARGO) build --locked -p wicket-template $(WASM) --profile plugin --target-dir $(TARGET)/plugins

# In a build folder of its own, so that it can run beside the tests.
lint-rest: CARGO := env CARGO_TARGET_DIR=$(TARGET)/lint cargo
lint-rest:
	@scripts/setup rust linters python node
	$(CARGO) fmt --all --check
	$(CARGO) fmt $(FUZZ) --check
	$(CARGO) clippy --locked -p wicket-componentize -- -D warnings
	$(CARGO) check $(FUZZ) --no-default-features
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	.node/bin/node tests/node_modules/.bin/tsc -p plugins/templates/js
	.node/bin/node tests/node_modules/.bin/tsc -p gateway/console
	$(BIOME) check --error-on-warnings

format:
	@scripts/setup rust linters python node
	$(CARGO) fmt --all
	$(CARGO) fmt $(FUZZ)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIOME) check --write
