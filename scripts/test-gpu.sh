#!/usr/bin/env bash
# Builds mprof and runs the tests that need a real GPU. Arguments go to pytest.
# The Python on PATH runs them, so that its PyTorch, CuPy, JAX and Numba are tested. Whatever is
# missing, nsys and ncu included, is reported as skipped.
set -euo pipefail
# shellcheck source=scripts/dependencies.sh
source "$(dirname "$0")/dependencies.sh"

if ! nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; then
    say "No GPU here: the GPU tests are skipped."
    exit 0
fi

# Nsight Compute brings an nsys of its own, which needs libdw1.
for folder in /usr/local/cuda/bin /opt/nvidia/nsight-compute/*/host/target-linux-*; do
    PATH+=":$folder"
done

install_build_dependencies
build_dir=$(realpath -m "${BUILD_DIR:-$root/build}")
build "$build_dir" -DMPROF_TESTS=ON -DMPROF_CUDA_ARCH=native
cd "$root"
python=python3
"$python" -c 'import h5py, pytest' 2>/dev/null || python=$(test_python)
TEST_BUILD_DIR=$build_dir "$python" -m pytest -q -m gpu "$@"
