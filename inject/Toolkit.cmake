# Finds the CUDA toolkit. mprof needs only its headers; nvcc builds the example and the GPU tests.
# CMake's own CUDA language is not used: it must be newer than the toolkit, and is slow to enable.

option(MPROF_CUDA "Look for the CUDA toolkit" ON)
set(MPROF_CUDA_ARCH "" CACHE STRING "nvcc's -arch for the example and the tests, as in native")

set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
set(target_dir targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
if(MPROF_CUDA)
  find_program(MPROF_NVCC nvcc HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(MPROF_NVCC)
    get_filename_component(nvcc ${MPROF_NVCC} REALPATH)
    get_filename_component(nvcc_root ${nvcc}/../.. ABSOLUTE)
    list(APPEND roots ${nvcc_root})
  endif()
  list(APPEND roots /usr/local/cuda)

  set(include_dirs include ${target_dir}/include extras/CUPTI/include)
  set(library_dirs lib64 lib ${target_dir}/lib extras/CUPTI/lib64)
  find_path(MPROF_CUDA_INCLUDE_DIR cuda.h HINTS ${roots} PATH_SUFFIXES ${include_dirs})
  find_path(MPROF_CUPTI_INCLUDE_DIR cupti.h HINTS ${roots} PATH_SUFFIXES ${include_dirs})
  find_library(MPROF_CUPTI_LIBRARY cupti HINTS ${roots} PATH_SUFFIXES ${library_dirs})
  find_library(MPROF_CUDART_LIBRARY cudart_static HINTS ${roots} PATH_SUFFIXES ${library_dirs})
endif()

if(MPROF_CUDA AND MPROF_CUDA_INCLUDE_DIR AND MPROF_CUPTI_INCLUDE_DIR)
  add_library(mprof_cuda_headers INTERFACE)
  target_include_directories(mprof_cuda_headers SYSTEM INTERFACE
    ${MPROF_CUDA_INCLUDE_DIR} ${MPROF_CUPTI_INCLUDE_DIR})
  set(MPROF_CUPTI_FOUND TRUE CACHE INTERNAL "")
else()
  set(MPROF_CUPTI_FOUND FALSE CACHE INTERNAL "")
endif()
if(MPROF_CUDA AND MPROF_NVCC AND MPROF_CUDART_LIBRARY)
  set(MPROF_NVCC_FOUND TRUE CACHE INTERNAL "")
else()
  set(MPROF_NVCC_FOUND FALSE CACHE INTERNAL "")
endif()
mprof_feature("CUPTI headers" ${MPROF_CUPTI_FOUND} "GPU work is not recorded, though NVTX is")
mprof_feature("nvcc" ${MPROF_NVCC_FOUND} "the GPU example and the GPU tests are not built")

# mprof_cuda_program(NAME FILE.cu [FILE.c...])
function(mprof_cuda_program name cuda_source)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.o)
  file(GLOB headers *.h)
  if(MPROF_CUDA_ARCH)
    set(arch -arch=${MPROF_CUDA_ARCH})
  endif()
  add_custom_command(OUTPUT ${object}
    COMMAND ${MPROF_NVCC} -c -O2 ${arch} -Xcompiler -fPIC -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${cuda_source} -o ${object}
    DEPENDS ${cuda_source} ${headers} VERBATIM)
  add_executable(${name} ${object} ${ARGN})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${name} PRIVATE
    ${MPROF_CUDART_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} rt stdc++)
endfunction()
