# What `cmake --install` lays out. The Python package has rules of its own.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)

install(TARGETS tenon tenon_plugin_kit tenon_plugin_abi EXPORT TenonTargets)
install(TARGETS ${TENON_PLUGINS} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon-backends)
install(DIRECTORY include/tenon DESTINATION include PATTERN conformance EXCLUDE)

if(TARGET tenon_cli)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  # One path serves the build tree too. CMake would pad another with an empty entry, which means the working directory.
  set_target_properties(tenon_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library};$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS tenon_cli)
  install(TARGETS ${TENON_CODECS} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon-codecs)
endif()

install(EXPORT TenonTargets NAMESPACE Tenon:: DESTINATION ${package_folder})
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TenonConfig.cmake cmake/TenonPlugin.cmake cmake/plugin.map
  ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake DESTINATION ${package_folder})
