add_library(clock_simulation STATIC simulation.c)
target_link_libraries(clock_simulation PUBLIC mprof_merge)
mprof_unit_test(clock_simulation clock_simulation)
mprof_unit_test(clock_align mprof_merge)

# It is preloaded into programs that know nothing of a sanitizer.
add_library(bent_clock MODULE bent_clock.c)
target_compile_options(bent_clock PRIVATE -fno-sanitize=all)
target_link_options(bent_clock PRIVATE -fno-sanitize=all)
target_link_libraries(bent_clock PRIVATE ${CMAKE_DL_LIBS})
