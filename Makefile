# The entry points. Each installs what it needs first; CMake does the building.
BUILD ?= build
PYTHON ?= /usr/bin/python3
# muster is often built on a login node and tests the GPUs of other machines, so a build holds the kernels of both
# vendors. CUDA=0 leaves out NVIDIA's, and their compiler's download; HIP=0 leaves out AMD's, and their clang.
CUDA ?= 1
HIP ?= 1
KERNELS = -DMUSTER_NVRTC=$(if $(filter 1,$(CUDA)),,none) -DMUSTER_HIP_CLANG=$(if $(filter 1,$(HIP)),,none)
# PARQUET=0 leaves out the plug-in that reads Parquet, and the download of Apache Arrow.
PARQUET ?= 1
PLUGINS = -DMUSTER_PARQUET=$(PARQUET)
CMAKE_FLAGS ?=
TORCH = $(BUILD)/tools/torch/bin/python
# Groups of scripts/install.sh.
TEST_TOOLS = data mcp
INTEGRATION_TOOLS = integration ansible azure cross llm torch
CTEST = ctest --test-dir $(BUILD) --no-tests=error
PYTEST = MUSTER_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -rs

.PHONY: build run docs probes dist bench bench-data bench-diagnose fuzz lint format clean
.PHONY: test test-build test-integration test-gpu test-frameworks test-metal test-dist test-sanitizers
.PHONY: test-compilers test-programs ci-tools

build:
	@scripts/install.sh build $(if $(filter 1,$(CUDA)),cuda) $(if $(filter 1,$(HIP)),hip) \
	  $(if $(filter 1,$(PARQUET)),arrow) --into $(BUILD)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DMUSTER_TESTS=OFF $(KERNELS) $(PLUGINS) $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --target muster

run: build
	@scripts/first_run.sh $(BUILD)/bin/muster

# The pages of the manual that are made from the program's own tables and output.
docs: build
	$(PYTHON) scripts/update_docs.py $(BUILD)/bin/muster

test-compilers:
	@scripts/install.sh build test cuda hip hip-headers arrow --into $(BUILD)

test-programs: test-compilers
	@cmake -S . -B $(BUILD) -G Ninja -DMUSTER_TESTS=ON $(KERNELS) $(PLUGINS) $(CMAKE_FLAGS)
	@cmake --build $(BUILD)

test-build: test-programs
	@scripts/install.sh $(TEST_TOOLS) --into $(BUILD)

# What the tests and linters need and the compiler does not, so that .ci/run can install it during the build.
ci-tools:
	@scripts/install.sh $(TEST_TOOLS) $(INTEGRATION_TOOLS) lint --into $(BUILD)

test: test-build
	$(CTEST) --label-regex unit --parallel $(shell nproc) --progress --output-on-failure
	$(CTEST) --verbose --label-regex cli

# muster-probe for x86-64 and aarch64, needing only glibc 2.28.
probes dist: override CUDA = 1
probes dist: override HIP = 1
probes: build
	@scripts/install.sh cross --into $(BUILD)
	@scripts/build_probes.sh $(BUILD) $(CMAKE_FLAGS)

# Tarballs and Debian packages for both architectures, in $(BUILD)/dist. On Debian 12.
dist: build
	@scripts/install.sh cross dist --into $(BUILD)
	@scripts/dist.sh $(BUILD) $(CMAKE_FLAGS)

# Needs root, and installs servers: for CI and disposable machines.
test-integration: test-build
	@scripts/install.sh $(INTEGRATION_TOOLS) --into $(BUILD)
	@scripts/build_probes.sh $(BUILD) $(CMAKE_FLAGS)
	$(CTEST) --verbose --label-regex integration

test-gpu: test-build
	$(PYTEST) tests/gpu

# Several gigabytes. Its test on Slurm needs root, and `make test-integration` first.
test-frameworks: test-build
	@scripts/install.sh frameworks --into $(BUILD)
	$(PYTEST) tests/integration/frameworks

# The Ansible roles, on disposable machines. Needs root.
test-metal: build
	@scripts/install.sh test ansible metal llm --into $(BUILD)
	$(PYTEST) tests/integration/frameworks/test_metal.py

# The packages, and the README's commands in a fresh Debian. Needs root.
test-dist: dist
	@scripts/install.sh test data release --into $(BUILD)
	$(PYTEST) tests/integration/release

# `make test` under the address and undefined-behaviour sanitizers, and under the thread sanitizer.
test-sanitizers: test-build
	@scripts/install.sh sanitizers --into $(BUILD)
	tests/sanitize.sh $(BUILD) address tests/cli
	tests/sanitize.sh $(BUILD) thread tests/cli

fuzz: test-build
	@scripts/install.sh sanitizers --into $(BUILD)
	tests/sanitize.sh $(BUILD) address
	$(PYTHON) tests/fuzz/run.py $(BUILD)/address $(FUZZ)

bench: test-build
	@scripts/install.sh integration llm --into $(BUILD)
	$(PYTHON) bench/host.py --bin $(BUILD)/bin
	$(PYTHON) bench/fleet.py --bin $(BUILD)/bin
	$(PYTHON) bench/saved_run.py --bin $(BUILD)/bin
	$(PYTHON) bench/mcp_start.py --bin $(BUILD)/bin
	$(BUILD)/bin/bench-fabric
	$(BUILD)/bin/bench-traffic
	$(BUILD)/bin/bench-lemons accuracy 5
	$(PYTHON) bench/watch.py --bin $(BUILD)/bin
	$(PYTHON) bench/review.py --bin $(BUILD)/bin
	$(PYTHON) bench/storage.py --bin $(BUILD)/bin
	$(PYTHON) bench/suite.py --bin $(BUILD)/bin
	$(PYTHON) bench/llm.py --bin $(BUILD)/bin
	if test -e /dev/nvidiactl; then $(PYTHON) bench/node.py --bin $(BUILD)/bin $(PEERS); fi

# PEERS='--megatron CHECKOUT --megatron-python PYTHON' adds preprocess_data.py.
bench-data: build
	@scripts/install.sh data-bench --into $(BUILD)
	test -e $(BUILD)/corpus.jsonl || $(PYTHON) bench/corpus.py $(BUILD)/corpus.jsonl
	$(BUILD)/tools/data-peers/bin/python bench/data.py $(BUILD)/corpus.jsonl --bin $(BUILD)/bin \
	  --tokenizer $(BUILD)/tools/data-peers/models/openai-community/gpt2 $(PEERS)

# Needs root, and most of an hour. Jobs that $(BUILD)/injected holds already are not run again.
bench-diagnose: build
	@scripts/install.sh integration torch --into $(BUILD)
	$(PYTHON) bench/diagnose_scale.py --bin $(BUILD)/bin
	$(PYTHON) bench/diagnose_faults.py $(BUILD)/injected --jobs 100 --at-once 2 --bin $(BUILD)/bin --python $(TORCH)
	$(PYTHON) bench/diagnose_snapshots.py --bin $(BUILD)/bin --python $(TORCH)

lint: test-programs
	@scripts/install.sh lint --into $(BUILD)
	scripts/lint.sh $(BUILD)

format:
	@scripts/install.sh lint --into $(BUILD)
	scripts/lint.sh $(BUILD) --format

clean:
	rm -rf $(BUILD)
