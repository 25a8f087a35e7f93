#!/usr/bin/env bash
# Installs what is missing, builds mprof and runs its tests. Arguments go to pytest.
# BUILD_DIR chooses the build folder, and CMAKE_OPTIONS adds to its configuration.
set -euo pipefail
# shellcheck source=scripts/dependencies.sh
source "$(dirname "$0")/dependencies.sh"

install_test_dependencies
build_dir=$(realpath -m "${BUILD_DIR:-$root/build}")
read -ra cmake_options <<<"${CMAKE_OPTIONS:-}"
build "$build_dir" -DMPROF_TESTS=ON "${cmake_options[@]}"

status=0
(cd "$build_dir" && ctest --output-on-failure -j "$(nproc)") || status=1
cd "$root"
python=$(test_python)
# Tests spend much of their time waiting for MPI to start, so more workers than cores pay off.
"$python" -c 'import xdist' 2>/dev/null && set -- -n "${TEST_JOBS:-3}" --dist loadfile "$@"
TEST_BUILD_DIR=$build_dir "$python" -m pytest -q "$@" || status=1
exit "$status"
