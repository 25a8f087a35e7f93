#!/usr/bin/env bash
# dpkg-shlibdeps, less the modules of mprof-merge --parallel. Each is loaded only under its own
# MPI's launcher, so the package need not depend on every MPI that it was built for.
arguments=()
for argument; do
    [[ $argument == */mprof-merge-*.so ]] || arguments+=("$argument")
done
exec dpkg-shlibdeps "${arguments[@]}"
