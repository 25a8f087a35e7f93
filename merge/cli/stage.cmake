# The program needs the merge and the store.
file(GLOB needed ${CMAKE_CURRENT_SOURCE_DIR}/combine/*.c ${PROJECT_SOURCE_DIR}/store/*.c)
set(definitions "")
foreach(file ${needed})
  file(STRINGS ${file} lines REGEX "^[a-z].*[ *]mprof_(combine|output_create|reader_open)\\(")
  string(APPEND definitions "${lines}")
endforeach()

get_target_property(library_sources mprof_merge SOURCES)
list(FILTER library_sources EXCLUDE REGEX "/cli/main\\.c$")
set_target_properties(mprof_merge PROPERTIES SOURCES "${library_sources}")

if(definitions MATCHES "mprof_combine" AND definitions MATCHES "mprof_output_create")
  add_executable(mprof-merge ${CMAKE_CURRENT_LIST_DIR}/main.c)
  target_link_libraries(mprof-merge PRIVATE mprof_merge)
  mprof_public_program(mprof-merge)
endif()
