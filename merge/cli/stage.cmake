get_target_property(library_sources mprof_merge SOURCES)
list(FILTER library_sources EXCLUDE REGEX "/cli/main\\.c$")
set_target_properties(mprof_merge PROPERTIES SOURCES "${library_sources}")

add_executable(mprof-merge ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(mprof-merge PRIVATE mprof_merge)
mprof_public_program(mprof-merge)
