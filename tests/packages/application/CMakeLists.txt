# Fetches Tenon from REPOSITORY if that is set, and else finds an installed one.
cmake_minimum_required(VERSION 3.25)
project(Classify LANGUAGES CXX)

function(read_settings result)
  get_directory_property(options COMPILE_OPTIONS)
  set(${result} "${options} ${CMAKE_BUILD_TYPE} ${CMAKE_CXX_STANDARD} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE} \
${CMAKE_CXX_VISIBILITY_PRESET} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_INSTALL_LIBDIR} ${CPACK_GENERATOR}" PARENT_SCOPE)
endfunction()

read_settings(before)
if(REPOSITORY)
  include(FetchContent)
  # The folders are for ../cache_as_top_level.
  FetchContent_Declare(Tenon GIT_REPOSITORY ${REPOSITORY} GIT_TAG main
    SOURCE_DIR ${CMAKE_BINARY_DIR}/tenon BINARY_DIR ${CMAKE_BINARY_DIR}/tenon/build/fetched
    PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build/fetched)
  FetchContent_MakeAvailable(Tenon)
else()
  find_package(Tenon 0.1 REQUIRED)
endif()
read_settings(after)

if(NOT before STREQUAL after)
  message(FATAL_ERROR "Tenon changed this project's settings from\n  ${before}\nto\n  ${after}")
endif()
if(TARGET tenon_cli OR TARGET opencl_plugin)
  message(FATAL_ERROR "Tenon builds more than its library")
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE Tenon::tenon)
