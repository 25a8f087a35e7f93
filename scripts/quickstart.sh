#!/usr/bin/env bash
# Installs what is missing, builds mprof, profiles the Jacobi example on 2 ranks, and prints the
# summary. BUILD_DIR chooses the build folder.
set -euo pipefail
# shellcheck source=scripts/dependencies.sh
source "$(dirname "$0")/dependencies.sh"

install_build_dependencies
build_dir=$(realpath -m "${BUILD_DIR:-$root/build}")
options=()
[[ -e $build_dir/CMakeCache.txt ]] || options=(-DMPROF_TESTS=OFF)
build "$build_dir" "${options[@]}"

example=$build_dir/examples/jacobi
if [[ $(nvidia-smi -L 2>/dev/null) != GPU* ]]; then
    say "No GPU here: profiling the example's CPU twin."
    example+=-cpu
elif [[ ! -x $example ]]; then
    say "The CUDA toolkit's nvcc was not found: profiling the example's CPU twin."
    example+=-cpu
fi

# Open MPI refuses to run as root, or two ranks on one core, unless told.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

cd "$(mktemp -d "$build_dir/quickstart.XXXX")"
say "+ mpiexec -n 2 mprof $example"
mpiexec -n 2 "$build_dir/bin/mprof" "$example"
say "+ mprof-merge profile.*.h5"
"$build_dir/bin/mprof-merge" profile.*.h5
say "The profiles are in $PWD, and the programs in $build_dir/bin."
