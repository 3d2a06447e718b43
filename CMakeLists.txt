cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 0.1.0 DESCRIPTION "A fast inference runtime for .tflite and .onnx models" LANGUAGES CXX)

option(TENON_LITERT_DELEGATE "Build the LiteRT delegate" ${PROJECT_IS_TOP_LEVEL})
option(TENON_OPENCL "Build the OpenCL backend" ${PROJECT_IS_TOP_LEVEL})
option(TENON_CLI "Build the tenon command" ${PROJECT_IS_TOP_LEVEL})
option(TENON_PYTHON "Build the Python module" OFF)
option(TENON_TESTS "Build the tests and examples" OFF)
option(TENON_FUZZERS "Build the libFuzzer program, as the asan and fuzz presets do" OFF)
option(TENON_UNITY "Compile each layer as one file: quicker from clean, slower after an edit" ON)
set(TENON_INSTRUCTION_SETS "" CACHE STRING "The kernels to build for cpu, such as sse4;avx2. Empty builds them all")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Only kernels gain from -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
# Without contraction, quantized results are the same on every processor.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-semantic-interposition -ffunction-sections)
# A parent project that names no build type still gets a fast library.
add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")

find_package(Threads REQUIRED)
include(cmake/dependencies.cmake)
include(cmake/fmt.cmake)
include(cmake/TenonPlugin.cmake)

add_library(tenon SHARED)
add_library(Tenon::tenon ALIAS tenon)
target_compile_features(tenon PUBLIC cxx_std_20)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# The build id is how a compiled file's cache is known to be this build's own.
target_link_options(tenon PRIVATE LINKER:--build-id=sha1
  LINKER:-Bsymbolic-functions LINKER:--gc-sections LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/library.map)
# Until 1.0, each minor version may change the ABI.
set_target_properties(tenon PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/library.map)
include(cmake/folding.cmake)

# The same code as an archive, for tests of what the library hides.
add_library(tenon_internals STATIC EXCLUDE_FROM_ALL)
target_include_directories(tenon_internals PUBLIC include src backends)

function(tenon_add_to_library objects)
  target_link_libraries(tenon PRIVATE $<BUILD_INTERFACE:${objects}>)
  target_link_libraries(tenon_internals PRIVATE ${objects})
endfunction()

# Makes the sources in the current folder and below into the target tenon_<name>: a part of the library, unless it
# is for a PLUGIN.
function(tenon_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg PLUGIN "" "USES;EXCEPT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  if(NOT sources)
    return()
  endif()
  add_library(tenon_${name} OBJECT ${sources})
  set_target_properties(tenon_${name} PROPERTIES UNITY_BUILD ${TENON_UNITY})
  target_include_directories(tenon_${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/backends)
  target_link_libraries(tenon_${name} PUBLIC tenon_fmt ${arg_USES})
  if(NOT arg_PLUGIN)
    tenon_add_to_library(tenon_${name})
  endif()
endfunction()

if(TENON_TESTS)
  enable_testing()
endif()

foreach(layer core memory graph formats passes backend runtime conformance)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(c_api)
add_subdirectory(backends/ref)
add_subdirectory(backends/cpu)
add_subdirectory(backends/sample)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(sample_plugin tenon_plugin_kit PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set(TENON_PLUGINS sample_plugin)
if(TENON_OPENCL)
  add_subdirectory(backends/opencl)
  list(APPEND TENON_PLUGINS opencl_plugin)
endif()
# The library finds its plug-ins beside itself, wherever that is.
set_target_properties(${TENON_PLUGINS} PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tenon>/tenon-backends)
add_custom_target(tenon_plugins)
add_dependencies(tenon_plugins ${TENON_PLUGINS})

if(TENON_CLI)
  add_subdirectory(cli)
endif()
# Most tests of whole models are written in Python. They run a cross-build through its command.
if(TENON_PYTHON OR (TENON_TESTS AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_DISABLE_FIND_PACKAGE_Python))
  add_subdirectory(python)
endif()
if(TENON_LITERT_DELEGATE)
  add_subdirectory(integrations/litert)
endif()

tenon_report_missing_packages()
if(PROJECT_IS_TOP_LEVEL AND SKBUILD)
  include(cmake/wheel.cmake)
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(TENON_TESTS)
  enable_language(C)
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(TENON_FUZZERS OR (TENON_TESTS AND TENON_CLI))
  add_subdirectory(tests/fuzz)
endif()
