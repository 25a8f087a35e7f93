add_executable(emitter emitter.c)
target_link_libraries(emitter PRIVATE mprof_runtime mprof_common)
add_executable(signal_echo signal_echo.c)
add_library(plain_file_system MODULE plain_file_system.c)

mprof_fuzz_target(output_name mprof_launch)
