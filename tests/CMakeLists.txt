find_package(GTest REQUIRED)
include(GoogleTest)

# Tests are mostly templates from GoogleTest, which take twice as long to optimize fully.
add_compile_options(-O1)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/backends ${CMAKE_CURRENT_SOURCE_DIR})

# The merged sources lie in the build folder, so clang-tidy looks there.
configure_file(.clang-tidy .clang-tidy COPYONLY)

add_subdirectory(c_api)

# One program for each folder of C++ tests.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
if(NOT TENON_OPENCL)
  list(FILTER folders EXCLUDE REGEX ^opencl)
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  set_target_properties(${folder}_tests PROPERTIES UNITY_BUILD ${TENON_UNITY})
  target_link_libraries(${folder}_tests PRIVATE tenon_conformance tenon_internals tenon_fmt GTest::gtest_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()
target_compile_definitions(threads_tests PRIVATE SAMPLE_MODEL="${PROJECT_SOURCE_DIR}/examples/fashion/fashion_int8.tflite")
add_executable(exhaust exhaustion/exhaust.cpp exhaustion/scarcity.cpp)
target_link_libraries(exhaust PRIVATE tenon_internals tenon_fmt ${CMAKE_DL_LIBS})
add_subdirectory(plugins/libraries)
add_dependencies(backends_tests tenon_plugins loaded_ref_plugin)

if(TENON_OPENCL)
  set_property(SOURCE backends/targets.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENON_OPENCL)
  # These test the backend's parts, which the plug-in hides.
  target_link_libraries(opencl_tests PRIVATE tenon_opencl)
  add_dependencies(opencl_tests opencl_plugin)
endif()

target_link_libraries(runtime_tests PRIVATE ${CMAKE_DL_LIBS})
# It replaces `new` and `delete`, which must not be inlined.
set_source_files_properties(runtime/spies.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TENON_OPENCL)
  find_package(OpenCL REQUIRED)
  add_library(mock_opencl_driver MODULE opencl_import/mock_driver/mock_driver.cpp)
  target_include_directories(mock_opencl_driver PRIVATE ${OpenCL_INCLUDE_DIRS})
  target_link_libraries(opencl_import_tests PRIVATE OpenCL::OpenCL)
  target_compile_definitions(opencl_import_tests PRIVATE TENON_MOCK_DRIVER="$<TARGET_FILE:mock_opencl_driver>")
  add_dependencies(opencl_import_tests mock_opencl_driver opencl_plugin)
endif()

set_source_files_properties(backends/operator_page_test.cpp PROPERTIES COMPILE_DEFINITIONS
  TENON_DOCS="${PROJECT_SOURCE_DIR}/docs")
