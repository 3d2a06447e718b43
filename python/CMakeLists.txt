find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
if(NOT Python_Development.Module_FOUND)
  tenon_need(Python_Development.Module_FOUND python3-dev)
  return()
endif()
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
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tenon/ray)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()

# For cmake/wheel.cmake.
set(TENON_PYTHON_VERSION ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR} PARENT_SCOPE)
file(GLOB licences ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/*)
file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h header)
string(REGEX REPLACE "#ifndef.*" "" notice "${header}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/licences/robin_map/LICENSE "${notice}")
list(APPEND licences ${CMAKE_CURRENT_BINARY_DIR}/licences/robin_map/LICENSE)
set(TENON_PYTHON_LICENCES ${licences} PARENT_SCOPE)
