file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_litert_delegate MODULE ${sources})
target_link_libraries(tenon_litert_delegate PRIVATE Tenon::tenon)
target_link_options(tenon_litert_delegate PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections)
# It lies beside the library, wherever that is.
set_target_properties(tenon_litert_delegate PROPERTIES
  UNITY_BUILD ${TENON_UNITY}
  LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tenon>
  INSTALL_RPATH $ORIGIN
  BUILD_WITH_INSTALL_RPATH ON)

if(SKBUILD)
  install(TARGETS tenon_litert_delegate LIBRARY DESTINATION tenon)
else()
  include(GNUInstallDirs)
  install(TARGETS tenon_litert_delegate LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# The package in the build folder gets a link to it.
if(TARGET tenon_python)
  add_dependencies(tenon_python tenon_litert_delegate)
  add_custom_command(TARGET tenon_litert_delegate POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND} -E create_symlink
    $<TARGET_FILE:tenon_litert_delegate> ${PROJECT_BINARY_DIR}/python/tenon/$<TARGET_FILE_NAME:tenon_litert_delegate>)
endif()
