# What `cmake --install` lays out. The Python package has its rules in wheel.cmake.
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
  foreach(codec IN LISTS TENON_CODECS)
    set_target_properties(${codec} PROPERTIES INSTALL_RPATH $ORIGIN/.. BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${codec} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon-codecs)
  endforeach()
endif()

install(EXPORT TenonTargets NAMESPACE Tenon:: DESTINATION ${package_folder})
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TenonConfig.cmake cmake/TenonPlugin.cmake cmake/plugin.map
  ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE pkgconfig_to_prefix)
configure_file(cmake/tenon.pc.in tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

get_property(packages GLOBAL PROPERTY TENON_PACKAGES)
set(licences ${PROJECT_BINARY_DIR}/third-party-licences.txt)
install(SCRIPT cmake/carry.cmake)
install(CODE "tenon_carry_licences(\"${licences}\" PACKAGES ${packages})")
install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tenon)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tenon RENAME copyright)

# Dependencies are read off this machine's libraries, which are not the target's.
if(NOT CMAKE_CROSSCOMPILING)
  include(cmake/deb.cmake)
endif()
