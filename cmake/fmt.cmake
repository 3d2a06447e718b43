# tenon_fmt is fmt as an archive, so that nothing built here needs fmt's shared library to run.
add_library(tenon_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
if(NOT TARGET fmt::fmt)
  tenon_find_package(fmt libfmt-dev)
endif()
target_include_directories(tenon_fmt SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tenon_fmt PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
