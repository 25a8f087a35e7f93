if(TARGET mprof_store)
  add_executable(generate-profiles generate.c rank_file.c workloads.c)
  target_link_libraries(generate-profiles PRIVATE mprof_store mprof_merge)
endif()
