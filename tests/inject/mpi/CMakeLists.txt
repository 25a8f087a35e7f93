# The tests build the rest, with each MPI's own compiler.
set(CMAKE_C_VISIBILITY_PRESET default)

add_library(buffers_double SHARED buffers_double.c)
target_link_libraries(buffers_double PRIVATE cuda_double)

if(MPROF_NVCC_FOUND)
  add_library(buffers_cuda SHARED buffers_cuda.c)
  target_link_libraries(buffers_cuda PRIVATE
    mprof_cuda_headers ${MPROF_CUDART_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} rt stdc++)
  target_link_options(buffers_cuda PRIVATE LINKER:--exclude-libs,ALL)
endif()
