if(NOT MPROF_CUPTI_FOUND)
  return()
endif()

add_subdirectory(double)
mprof_unit_test(node mprof_cuda_devices cuda_double)

if(EXISTS ${MPROF_CUDA_INCLUDE_DIR}/nvtx3/nvToolsExt.h)
  add_executable(play play.c play_guest.c play_nccl.c)
  target_compile_options(play PRIVATE -Wno-unused-parameter)
  target_link_libraries(play PRIVATE cuda_double mprof_cuda_headers ${CMAKE_DL_LIBS})

  add_executable(nvtx_user nvtx_user.c)
  target_link_libraries(nvtx_user PRIVATE mprof_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
endif()

if(MPROF_CUPTI_LIBRARY)
  add_library(capture MODULE real/capture.c)
  target_link_libraries(capture PRIVATE mprof_cuda_headers ${MPROF_CUPTI_LIBRARY})
endif()
if(MPROF_NVCC_FOUND)
  mprof_cuda_program(gpu_cases real/gpu_cases.cu)
endif()
