#!/usr/bin/env bash
# Installs what is missing of the named groups. Usage: install.sh GROUP... --into BUILD_FOLDER
# System packages come from apt, through sudo for an ordinary user; everything else goes into the build folder.
# With MUSTER_REQUIRE_DOWNLOADS=1, as in CI, a failed download is an error instead of a reason to skip tests.
set -euo pipefail

groups=("${@:1:$#-2}")
build=${!#}
here=$(dirname "$0")

# could_not_get WHAT
could_not_get() {
  if [[ ${MUSTER_REQUIRE_DOWNLOADS:-} == 1 ]]; then
    echo "install.sh: $1 could not be had." >&2
    exit 1
  fi
  echo "$1 could not be had; going on without. Tests that need it are skipped." >&2
}

apt_install() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu; install the equivalents of: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2 || echo "Some package lists could not be updated; going on." >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# NVRTC compiles the kernels; the tests' fakes are built against the headers.
install_cuda() {
  cmp -s "$here/cuda-requirements.txt" "$build/wheels/installed.txt" && return
  apt_install python3-pip
  echo "Getting NVIDIA's wheels into $build/wheels" >&2
  rm -rf "$build/wheels" "$build/wheels.part"
  if /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
    --target "$build/wheels.part" --requirement "$here/cuda-requirements.txt" >&2; then
    cp "$here/cuda-requirements.txt" "$build/wheels.part/installed.txt"
    mv "$build/wheels.part" "$build/wheels"
  else
    could_not_get "NVIDIA's set of wheels"
  fi
}

# py-spy reads the Python stacks of a job. muster carries it to nodes of either architecture.
install_py_spy() {
  local folder=$build/tools/py-spy wanted=$here/py-spy-requirements.txt architecture
  cmp -s "$wanted" "$folder/installed.txt" && return
  apt_install python3-pip
  rm -rf "$folder"
  for architecture in x86_64 aarch64; do
    /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
      --platform "manylinux2014_$architecture" --target "$folder/$architecture" --requirement "$wanted" >&2 || return
    install "$folder/$architecture/bin/py-spy" "$folder/py-spy-$architecture" || return
  done
  cp "$folder"/x86_64/py_spy-*/licenses/LICENSE "$folder/LICENSE" && cp "$wanted" "$folder/installed.txt"
}

# install_arrow ARCHITECTURE: Apache Arrow's C++ libraries and headers, which are the same in the wheel for any Python.
install_arrow() {
  local folder=$build/tools/arrow-$1 wanted=$here/arrow-requirements.txt
  cmp -s "$wanted" "$folder/installed.txt" && return
  apt_install python3-pip unzip
  rm -rf "$folder" "$folder.part"
  echo "Getting Apache Arrow into $folder" >&2
  /usr/bin/python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
    --platform "manylinux_2_28_$1" --python-version 3.11 --dest "$folder.part" --requirement "$wanted" >&2 || return
  (
    cd "$folder.part" &&
      unzip -q ./*.whl 'pyarrow/include/*' 'pyarrow/libarrow.so.*' 'pyarrow/libparquet.so.*' &&
      unzip -qj ./*.whl '*.dist-info/licenses/*' -d licences && rm ./*.whl
  ) || return
  cp "$wanted" "$folder.part/installed.txt" && mv "$folder.part" "$folder"
}

# Only HIP's headers, for its fake: the package itself would bring a runtime and another LLVM.
install_hip_headers() {
  local folder=$build/tools/hip
  [[ -e $folder/installed ]] && return
  mkdir -p "$folder"
  # The package lists may never have been fetched.
  apt-cache show libamdhip64-dev &>/dev/null || apt-get update -qq >&2 || true
  if (cd "$folder" && apt-get download -qq libamdhip64-dev && dpkg-deb --extract ./*.deb . && rm ./*.deb) >&2; then
    touch "$folder/installed"
  else
    could_not_get "The package of HIP's headers"
  fi
}

install_lint() {
  apt_install shellcheck python3-venv git
  cmp -s "$here/lint-requirements.txt" "$build/lint/installed.txt" && return
  rm -rf "$build/lint"
  /usr/bin/python3 -m venv "$build/lint"
  "$build/lint/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/lint-requirements.txt"
  cp "$here/lint-requirements.txt" "$build/lint/installed.txt"
}

# Hugging Face's libraries and three published tokenizers, for the tests of `muster data`.
install_data() {
  local folder=$build/tools/data-peers model
  cmp -s "$here/data-requirements.txt" "$folder/installed.txt" && return
  apt_install python3-venv
  rm -rf "$folder"
  /usr/bin/python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/data-requirements.txt"
  for model in openai-community/gpt2 EleutherAI/pythia-70m HuggingFaceTB/SmolLM2-135M-Instruct; do
    timeout 120 "$folder/bin/python" -c 'import sys, huggingface_hub as hub
hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=["*.json", "merges.txt"], ignore_patterns="*/*")' \
      "$model" "$folder/models/$model" 2>/dev/null || could_not_get "$model"
  done
  cp "$here/data-requirements.txt" "$folder/installed.txt"
}

# The official MCP SDK, which the tests use as a client.
install_mcp() {
  local folder=$build/tools/mcp wanted=$here/mcp-requirements.txt
  cmp -s "$wanted" "$folder/installed.txt" && return
  apt_install python3-venv
  /usr/bin/python3 -m venv --clear "$folder" &&
    "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted" &&
    cp "$wanted" "$folder/installed.txt"
}

# conda_install FOLDER PACKAGE...
conda_install() {
  local folder=$build/tools/$1
  shift
  [[ -e $folder/installed ]] && return
  if ! command -v micromamba >/dev/null; then
    could_not_get "Without micromamba, $*"
    return
  fi
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$(realpath -m "$folder")" --channel conda-forge "$@" >&2
  touch "$folder/installed"
}

# pip_install FOLDER ARGUMENT...
pip_install() {
  local folder=$build/tools/$1
  shift
  [[ -e $folder/installed ]] && return
  apt_install python3-venv
  rm -rf "$folder"
  /usr/bin/python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@" >&2
  touch "$folder/installed"
}

# PyTorch comes from conda-forge, which has a build without CUDA; PyPI's is several gigabytes.
install_frameworks() {
  local folder=$build/tools/frameworks
  cmp -s "$here/frameworks-requirements.txt" "$folder/installed" && return
  apt_install git
  conda_install frameworks python=3.11 pip 'pytorch=2.6.0=cpu_generic*' 'torchvision=0.21.0=cpu*' numpy=2.1
  [[ -e $folder/installed ]] || return 0
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "$here/frameworks-requirements.txt" >&2
  cp "$here/frameworks-requirements.txt" "$folder/installed"
}

# A PyTorch whose flight recorder is on by default, for the jobs that `muster diagnose` is tested on.
install_torch() {
  local folder=$build/tools/torch
  [[ -e $folder/installed ]] && return
  conda_install torch python=3.12 'pytorch=2.13.0=cpu_generic*' numpy
  [[ -e $folder/installed ]] || return 0
  # Otherwise every rank of the first job compiles the same modules at once. Some files are for later Pythons.
  "$folder/bin/python" -m compileall -qq -j0 "$folder/lib/python3.12" || true
}

# llama.cpp, with Mesa's software Vulkan in place of GPUs, and a small real model.
install_llm() {
  apt_install nginx-light systemd curl mesa-vulkan-drivers python3-pip
  conda_install llama 'llama.cpp=9222=cpu*'
  local models=$build/tools/llama-models packages=$build/tools/llama-python
  [[ -e $models/smollm2-135m.gguf ]] && return
  mkdir -p "$models"
  /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$packages" \
    --requirement "$here/llm-requirements.txt" >&2
  PYTHONPATH=$packages HF_HOME=$models /usr/bin/python3 "$here/../tests/integration/small_model.py" "$models/smollm2-135m.gguf" ||
    could_not_get SmolLM2
}

# What muster links, needing only glibc 2.28: conda-forge's builds, or Debian's where those do and it has none for Arm.
install_dist_libraries() {
  local folder=$build/tools/libraries-$1 debian=amd64 conda=64 without_icu=h0c1763c_0
  [[ $1 == x86_64 ]] || debian=arm64 conda=aarch64 without_icu=h022381a_0
  apt_install binutils dpkg-dev
  CONDA_OVERRIDE_GLIBC=2.28 conda_install "libraries-$1" --platform "linux-$conda" \
    yaml-cpp=0.8 zstd zlib libevent "libsqlite=3.52.0=$without_icu" libcurl
  [[ -e $folder/installed && ! -e $folder/usr ]] || return 0
  mkdir -p "$folder/debs/lists/partial"
  (
    cd "$folder/debs"
    apt=(apt-get -qq -o "APT::Architecture=$debian" -o "APT::Architectures=$debian" -o "Dir::State::Lists=$PWD/lists"
      -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root)
    "${apt[@]}" update || true
    "${apt[@]}" download libcli11-dev libisal{2,-dev} libpugixml{1v5,-dev} libsimdjson{14,-dev}
    for package in *.deb; do dpkg-deb --extract "$package" ..; done
  ) >&2
}

# The system's packages that the integration tests run.
install_servers() {
  apt_install qemu-user binutils util-linux mount procps iproute2 openssh-server openssh-client tcsh pdsh clustershell \
    munge slurmctld slurmd slurm-client chromium chromium-driver python3-selenium prometheus \
    containerd runc crun podman containernetworking-plugins iptables busybox-static openssl \
    ibsim-utils opensm infiniband-diags graphviz
  apt_install slurmdbd mariadb-server-core systemd curl openmpi-bin libopenmpi-dev
}

mkdir -p "$build"
for group in "${groups[@]}"; do
  case $group in
    build)
      apt_install g++ cmake ninja-build python3 libcli11-dev libevent-dev libfmt-dev libibverbs-dev \
        nlohmann-json3-dev libpugixml-dev libsqlite3-dev libyaml-cpp-dev libzstd-dev zlib1g-dev
      apt_install libarchive-dev libcurl4-openssl-dev libexpected-dev libisal-dev libsimdjson-dev libssl-dev libutfcpp-dev
      install_py_spy || could_not_get py-spy
      ;;
    test)
      apt_install libgtest-dev python3-pytest python3-pytest-xdist python3-yaml python3-jsonschema time git curl fio squashfs-tools \
        ipmitool openipmi
      ;;
    mcp) install_mcp || could_not_get "The MCP SDK" ;;
    servers) install_servers ;;
    integration)
      install_servers
      pip_install schemas check-jsonschema==0.35.0
      conda_install actionlint actionlint
      install_mcp
      conda_install kubernetes kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd
      conda_install helm kubernetes-helm=4.2
      ;;
    azure)
      apt_install curl git openssl
      conda_install bicep bicep=0.29.47
      pip_install az --no-deps --requirement "$here/az-requirements.txt"
      pip_install azureml azure-ai-ml==1.35.2
      ;;
    ansible) pip_install ansible ansible-core==2.19.15 ansible-lint==26.11.0 ;;
    metal)
      apt_install debootstrap dpkg-dev gpg gpg-agent iproute2 openssh-client
      [[ -e $build/tools/metal-root/installed ]] || "$here/../tests/integration/frameworks/metal_root.sh" "$build/tools/metal-root" >&2
      ;;
    arrow) install_arrow "$(uname -m)" || could_not_get "Apache Arrow" ;;
    cuda) install_cuda ;;
    data) install_data ;;
    data-bench)
      apt_install zstd
      install_data
      "$build/tools/data-peers/bin/pip" install --quiet --disable-pip-version-check gigatoken==0.10.0
      ;;
    frameworks) install_frameworks ;;
    torch) install_torch ;;
    llm) install_llm ;;
    sanitizers) apt_install clang-19 lld-19 llvm-19 libclang-rt-19-dev ;;
    dist)
      for architecture in x86_64 aarch64; do
        install_dist_libraries $architecture
        install_arrow $architecture
      done
      ;;
    release) apt_install debootstrap qemu-user groff-base zsh fish ;;
    hip) apt_install clang-22 lld-22 || apt_install clang-19 lld-19 || could_not_get "clang 22 or 19" ;;
    hip-headers) install_hip_headers ;;
    lint) install_lint ;;
    cross)
      conda_install cross-x86_64 gxx_linux-64=15 sysroot_linux-64=2.28
      conda_install cross-aarch64 gxx_linux-aarch64=15 sysroot_linux-aarch64=2.28
      ;;
    *)
      echo "install.sh: no group '$group'" >&2
      exit 2
      ;;
  esac
done
