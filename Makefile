# The front door. CMake does the building; see docs/development.md.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= /usr/bin/python3
CHECKED = -DTRACELODE_TESTS=ON -DTRACELODE_WERROR=ON
export PATH := $(PATH):$(CURDIR)/build/tools/bin
MAKEFLAGS += --no-print-directory

.PHONY: all deps demo test asan tsan lint format docs bench clean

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

test:
	@scripts/install-deps build test
	@scripts/build-page --tools
	@$(MAKE) all asan tsan >/dev/null
	@$(PYTHON) -m pytest -n $(JOBS) tests

lint: asan
	@scripts/lint

format:
	@scripts/lint --fix

docs: all
	build/tracelode tables --format markdown >docs/tables.md

bench:
	@scripts/install-deps build bench
	@$(MAKE) all
	$(PYTHON) bench/run.py

clean:
	rm -rf build
