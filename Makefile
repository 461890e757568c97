# The front door. CMake does the building; see docs/development.md.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Without root, the dependencies are installed there from conda-forge, perhaps while make is running.
CONDA = $(CURDIR)/build/env
PYTHON ?= $$(test -x "$(CONDA)/bin/python3" && echo build/env/bin/python3 || command -v /usr/bin/python3 || echo python3)
CHECKED = -DTRACELODE_TESTS=ON -DTRACELODE_WERROR=ON
export PATH := $(CONDA)/bin:$(PATH):$(CURDIR)/build/tools/bin
export CMAKE_PREFIX_PATH := $(CONDA):$(CMAKE_PREFIX_PATH)
MAKEFLAGS += --no-print-directory

.PHONY: all deps demo check test test-pythons test-rubies test-spark asan tsan fuzz sweep lint format docs guides bench clean
.PHONY: install tarball wheel source conda deb test-packages

all: build/CMakeCache.txt
	@cmake --build build -j $(JOBS)

build/CMakeCache.txt:
	@cmake -S . -B build || { rm -f $@; exit 1; }

deps:
	@scripts/install-deps build

demo: deps
	@$(MAKE) all
	build/tracelode examples/straggler
	build/tracelode report examples/straggler -o build/report.html

asan:
	@cmake -S . -B build/asan $(CHECKED) -DTRACELODE_SANITIZE=address,undefined >/dev/null
	@cmake --build build/asan -j $(JOBS)

tsan:
	@cmake -S . -B build/tsan -DTRACELODE_SANITIZE=thread >/dev/null
	@cmake --build build/tsan -j $(JOBS)

# The readers, the main tables and findings, the gate, stored files, and the rules of the source.
CHECKS = $(patsubst %,tests/checks/test_%.py,corpus layers builder frameworks file_access docs unit) tests/compatibility/test_stored.py \
	$(patsubst %,tests/cli/test_%.py,pytorch trace_event xla esmf_text stack_readers findings ranks diff no_loss registry)
check: asan
	@$(PYTHON) -m pytest -n $(JOBS) $(CHECKS)

test:
	@scripts/install-deps build test
	@scripts/build-page --tools
	@$(MAKE) all asan tsan >/dev/null
	@$(PYTHON) -m pytest -n $(JOBS) $(TEST_OPTIONS) tests

# The recorder against conda-forge's Pythons. It needs micromamba.
PYTHONS ?= build/pythons
test-pythons: asan
	@scripts/install-pythons $(PYTHONS)
	@TRACELODE_PYTHONS=$(PYTHONS) $(PYTHON) -m pytest tests/cli/test_record_python.py

# The recorder against every Ruby that conda-forge has. It needs micromamba.
test-rubies: asan
	@scripts/install-rubies build/rubies
	@TRACELODE_RUBIES=build/rubies $(PYTHON) -m pytest tests/cli/test_record_ruby.py

# The tests of Parquet, with Spark as a third reader. It needs micromamba, mamba or conda.
test-spark: all asan
	@scripts/install-deps-conda --into $(CURDIR)/build/spark python=3.11 pyspark openjdk=17
	@TRACELODE_TEST_SPARK=1 $(PYTHON) -m pytest tests/cli/test_parquet.py

# Ten minutes of CPU time for each target, unless FUZZ has other options of fuzz.py.
fuzz: asan
	@scripts/install-deps fuzz
	@cmake -S . -B build/fuzz -DCMAKE_C_COMPILER=clang -DTRACELODE_FUZZ=ON -DTRACELODE_SANITIZE=address,undefined >/dev/null
	@cmake --build build/fuzz -j $(JOBS) --target fuzzer
	@$(PYTHON) tests/robustness/fuzz.py $(FUZZ)

# Fails every allocation, open, read and write in turn. `make test` tries a sample.
sweep: asan
	@SWEEP_RUNS=0 $(PYTHON) -m pytest -n $(JOBS) -rP tests/robustness/test_sweep.py

lint: asan
	@scripts/lint

format:
	@scripts/lint --fix

docs: all
	build/tracelode tables --format markdown >docs/tables.md
	PYTHONPATH=tests $(PYTHON) -m support.surface

# The output and the pictures in the README and docs/guides.
guides: all
	PYTHONPATH=tests $(PYTHON) -m support.guides
	scripts/drive-page pictures build/tracelode

bench:
	@scripts/install-deps build bench
	@$(MAKE) all
	$(PYTHON) bench/run.py

install: all
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

tarball wheel source conda:
	@python3 packaging/make_package.py $@

deb:
	@TRACELODE_DEPS=apt scripts/install-deps build deb
	@/usr/bin/python3 packaging/make_package.py $@

test-packages:
	@scripts/install-deps build test deb packages
	@$(PYTHON) -m pytest -v tests/packages

clean:
	rm -rf build
