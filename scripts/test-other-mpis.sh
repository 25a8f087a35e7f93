#!/usr/bin/env bash
# Runs the MPI tests on conda-forge's MPIs, against the build in BUILD_DIR, which is not rebuilt.
# Usage: test-other-mpis.sh [openmpi5|mpich|mpich-abi|mvapich]... [-- PYTEST_OPTION...]
set -euo pipefail
# shellcheck source=scripts/dependencies.sh
source "$(dirname "$0")/dependencies.sh"

tools=$root/build-tools

# install_mpi NAME PACKAGE...: with the compilers that its Fortran modules were made for.
install_mpi() {
    conda_tool "$@" gcc_linux-64 gxx_linux-64 gfortran_linux-64
    [[ -e $tools/$1/installed ]] || {
        say "Cannot install $2. This script needs micromamba and conda-forge."
        return 1
    }
}

install_mpich() {
    install_mpi mpich "mpich>=5" mpi4py h5py
}

# MPICH again, under a prefix whose compilers build for the standard ABI.
install_standard_abi() {
    local compiler bin=$tools/mpich-abi/bin
    install_mpich
    mkdir -p "$bin"
    for compiler in mpicc mpicxx; do
        ln -sf "$tools/mpich/bin/${compiler}_abi" "$bin/$compiler"
    done
    ln -sf "$tools/mpich/bin/"{mpiexec,hydra_pmi_proxy} "$bin"
}

names=()
while (($#)) && [[ $1 != -- ]]; do
    names+=("$1")
    shift
done
(($#)) && shift
((${#names[@]})) || names=(openmpi5 mpich mpich-abi mvapich)

python=$(test_python) || {
    say "The tests need pytest and h5py. Run scripts/test.sh first."
    exit 1
}
export TEST_BUILD_DIR=${BUILD_DIR:-$root/build}

failed=()
for name in "${names[@]}"; do
    case $name in
    openmpi5) install_mpi "$name" openmpi=5 mpi4py h5py ;;
    mpich) install_mpich ;;
    mpich-abi) install_standard_abi ;;
    mvapich) install_mpi "$name" mvapich ;;
    *)
        say "Unknown MPI '$name': choose from openmpi5, mpich, mpich-abi and mvapich."
        exit 2
        ;;
    esac
    say "Testing $name"
    TEST_MPI_PREFIXES=$tools/$name PATH=$PATH:$tools/${name%-abi}/bin \
        "$python" -m pytest "$root/tests/pmpi" --ignore "$root/tests/pmpi/test_applications.py" \
        "$@" || failed+=("$name")
done
if ((${#failed[@]})); then
    say "Failed on: ${failed[*]}"
    exit 1
fi
