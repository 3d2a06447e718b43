tenon_layer(cpu USES tenon_backend EXCEPT ^kernels/)
target_compile_options(tenon_cpu PRIVATE -fopenmp-simd)  # the loop hints alone; no library is linked

# Highway is used through its headers alone.
tenon_find_header(HIGHWAY_INCLUDE_DIR hwy/highway.h libhwy-dev)

# Compiles the kernels for one instruction set. instruction_sets.cpp checks at run time for each flag given here.
function(tenon_kernels isa)
  set(is_built 0)
  if(NOT TENON_INSTRUCTION_SETS OR isa IN_LIST TENON_INSTRUCTION_SETS)
    set(is_built 1)
  endif()
  set_property(SOURCE instruction_sets.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENON_BUILDS_${isa}=${is_built})
  if(NOT is_built)
    return()
  endif()
  add_library(tenon_cpu_${isa} OBJECT kernels/table.cpp kernels/operator_table.cpp)
  target_include_directories(tenon_cpu_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/backends)
  target_include_directories(tenon_cpu_${isa} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  # Highway's own assertions would need its library.
  target_compile_definitions(tenon_cpu_${isa} PRIVATE
    TENON_ISA=${isa} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  # In every build type: a library function left out of line could be picked by the linker for all instruction sets.
  target_compile_options(tenon_cpu_${isa} PRIVATE -O3 -fno-strict-aliasing ${ARGN})
  tenon_add_to_library(tenon_cpu_${isa})
  if(TENON_TESTS)
    add_test(NAME cpu.${isa}_kernels_share_no_function
      COMMAND ${PROJECT_SOURCE_DIR}/tests/cpu/check_symbols ${CMAKE_NM} ${isa} $<TARGET_OBJECTS:tenon_cpu_${isa}>
      COMMAND_EXPAND_LISTS)
  endif()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # On x86, GCC interleaves independent chains of instructions only if asked to.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE kernels/operator_table.cpp PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
  endif()
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mtune=skylake)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
  tenon_kernels(sse4 -msse4.2)
  tenon_kernels(avx2 ${avx2})
  tenon_kernels(avx_vnni ${avx2} -mavxvnni)
  tenon_kernels(avx512 ${avx512})
  tenon_kernels(avx512_vnni ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Under GCC, Highway 1.0.3 marks its functions "+crypto", and they inline only into the like. No kernel uses it.
  tenon_kernels(neon -march=armv8-a+crypto)
  tenon_kernels(neon_dot -march=armv8.2-a+dotprod+crypto)
  tenon_kernels(neon_i8mm -march=armv8.2-a+dotprod+i8mm+crypto)
else()
  message(FATAL_ERROR "Tenon runs on x86-64 and Arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
