add_executable(profile_tool profile_tool.c)
target_link_libraries(profile_tool PRIVATE mprof_store)

mprof_unit_test(output mprof_store)
