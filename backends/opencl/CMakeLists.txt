tenon_find_package(OpenCL ocl-icd-opencl-dev)
tenon_find_header(OPENCL_HPP_INCLUDE_DIR CL/opencl.hpp opencl-clhpp-headers)

# Each file kernels/NAME.cl becomes the string tenon::opencl::sources::NAME.
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(declarations "")
set(definitions "")
foreach(kernel_file IN LISTS kernel_files)
  cmake_path(GET kernel_file STEM name)
  file(READ ${kernel_file} text)
  string(APPEND declarations "extern const std::string_view ${name};\n")
  string(APPEND definitions "constinit const std::string_view ${name} = R\"cl(${text})cl\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/opencl/sources.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace tenon::opencl::sources {
@declarations@}
]])
file(CONFIGURE OUTPUT generated/sources.cpp @ONLY CONTENT [[
#include "opencl/sources.hpp"
namespace tenon::opencl::sources {
@definitions@}
]])

tenon_layer(opencl PLUGIN USES tenon_backend OpenCL::OpenCL ${CMAKE_DL_LIBS} EXCEPT ^plugin.cpp)
target_sources(tenon_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated/sources.cpp)
target_include_directories(tenon_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

tenon_add_plugin(opencl plugin.cpp)
target_link_libraries(opencl_plugin PRIVATE tenon_opencl Tenon::plugin_kit)

if(NOT SKBUILD)
  add_executable(gpu_runner ${PROJECT_SOURCE_DIR}/bench/gpu_runner.cpp)
  target_link_libraries(gpu_runner PRIVATE Tenon::tenon OpenCL::OpenCL)
  add_dependencies(gpu_runner opencl_plugin)
endif()
