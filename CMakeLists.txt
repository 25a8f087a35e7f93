cmake_minimum_required(VERSION 3.18)
project(mprof VERSION 0.1.0 DESCRIPTION "Profiler for MPI + CUDA jobs" LANGUAGES C)

option(MPROF_WERROR "Treat compiler warnings as errors" OFF)
option(MPROF_TESTS "Build the tests and benchmarks" ON)
set(MPROF_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/Conventions.cmake)
include(cmake/Dependencies.cmake)

if(MPROF_TESTS)
  enable_testing()
endif()
foreach(part common runtime store pmpi inject launch merge examples)
  add_subdirectory(${part})
endforeach()
if(MPROF_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

mprof_print_summary()
