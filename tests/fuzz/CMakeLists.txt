find_package(PkgConfig REQUIRED)
pkg_check_modules(parsed_with REQUIRED IMPORTED_TARGET libpng libjpeg stb libexif libzip sndfile)

file(GLOB sources CONFIGURE_DEPENDS entry_points.cpp */*.cpp)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/cli ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_targets PUBLIC tenon_internals fmt::fmt PkgConfig::parsed_with)

add_executable(check_cpu EXCLUDE_FROM_ALL check_cpu.cpp)
target_link_libraries(check_cpu PRIVATE tenon_conformance tenon_internals)

# Other builds declare that much for the linter's sake.
if(NOT TENON_FUZZERS)
  return()
endif()

set(command_parts
  codecs/bmp codecs/jpeg codecs/png codecs/wav codecs/zip commands/plan_command files/csv files/label_file files/npy
  files/npz files/text_tensor messages pictures/picture progress tensor_values)
list(TRANSFORM command_parts REPLACE ".+" ${PROJECT_SOURCE_DIR}/cli/\\0.cpp)
add_executable(tenon_fuzz ${command_parts})
target_link_libraries(tenon_fuzz PRIVATE fuzz_targets)
target_link_options(tenon_fuzz PRIVATE -fsanitize=fuzzer)

target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
target_compile_options(tenon_conformance PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
# These spend their time in loops over elements, where comparisons tell the fuzzer nothing.
foreach(layer core memory ref cpu)
  target_compile_options(tenon_${layer} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()
# AddressSanitizer checks the kernels' pointers, at a fraction of the time that compiling UBSan's checks would take.
foreach(isa IN LISTS TENON_INSTRUCTION_SETS)
  target_compile_options(tenon_cpu_${isa} PRIVATE -O1 -fno-sanitize=fuzzer-no-link,null,alignment,pointer-overflow)
endforeach()
