# One library of all stages, so that tests can link any of them. A stage that needs more than its
# C files adds that in its own stage.cmake.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
if(NOT sources)
  return()
endif()
add_library(mprof_merge STATIC ${sources})
target_link_libraries(mprof_merge PUBLIC mprof_common m $<TARGET_NAME_IF_EXISTS:mprof_store>)

file(GLOB stages CONFIGURE_DEPENDS */stage.cmake)
foreach(stage ${stages})
  include(${stage})
endforeach()
