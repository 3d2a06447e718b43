# Only the tenon command and the tests need it, so it stays out of the library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_conformance STATIC EXCLUDE_FROM_ALL ${sources})
set_target_properties(tenon_conformance PROPERTIES UNITY_BUILD ${TENON_UNITY})
target_include_directories(tenon_conformance PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tenon_conformance PRIVATE tenon_fmt)
target_compile_options(tenon_conformance PRIVATE -O1)
