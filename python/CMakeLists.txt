find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tenon_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(tenon_python PRIVATE Tenon::tenon Python::NumPy)
add_dependencies(tenon_python tenon_plugins)
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tenon
  INSTALL_RPATH $ORIGIN)

# With links to the Python sources beside the module, the build folder holds an importable package.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tenon)
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tenon_python tenon LIBRARY DESTINATION tenon)
  install(TARGETS ${TENON_PLUGINS} LIBRARY DESTINATION tenon/tenon-backends)
  if(TARGET tenon_cli)
    # The command lands in bin/, and finds the library wherever the installer's scheme has put the package.
    set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
    set(packages lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages .)
    list(TRANSFORM packages REPLACE ".+" "$ORIGIN/../\\0/tenon")
    set_target_properties(tenon_cli PROPERTIES INSTALL_RPATH "${packages}")
    install(TARGETS tenon_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
    install(TARGETS ${TENON_CODECS} LIBRARY DESTINATION tenon/tenon-codecs)
  endif()
endif()
