# What the wheel holds besides the Python sources.
install(TARGETS tenon_python tenon LIBRARY DESTINATION tenon NAMELINK_SKIP)
install(TARGETS ${TENON_PLUGINS} LIBRARY DESTINATION tenon/tenon-backends)
install(SCRIPT cmake/carry.cmake)

if(TARGET tenon_cli)
  # The command lands in bin/, and finds its libraries wherever the installer's scheme has put the package.
  set(python python${TENON_PYTHON_VERSION})
  set(folders lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages .)
  list(TRANSFORM folders REPLACE ".+" "$ORIGIN/../\\0/tenon;$ORIGIN/../\\0/tenon/libraries")
  set_target_properties(tenon_cli PROPERTIES INSTALL_RPATH "${folders}")
  install(TARGETS tenon_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  foreach(codec IN LISTS TENON_CODECS)
    set_target_properties(${codec} PROPERTIES INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../libraries")
    install(TARGETS ${codec} LIBRARY DESTINATION tenon/tenon-codecs)
  endforeach()

  foreach(target IN ITEMS tenon_cli ${TENON_CODECS})
    # Unlike the newer RUNPATH, an RPATH also serves the libraries that those libraries need.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    install(CODE
      "tenon_carry_libraries(\"$<TARGET_FILE:${target}>\" \"\${CMAKE_INSTALL_PREFIX}/tenon/libraries\" carried)")
  endforeach()
endif()

get_property(packages GLOBAL PROPERTY TENON_PACKAGES)
install(CODE "tenon_carry_licences(\"\${CMAKE_INSTALL_PREFIX}/tenon/third-party-licences.txt\"
  PACKAGES ${packages} \${carried} FILES ${TENON_PYTHON_LICENCES})")
