find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(file_libraries REQUIRED IMPORTED_TARGET libpng libjpeg stb libexif libzip)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tenon_cli ${sources})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_cli PRIVATE
  tenon_conformance Tenon::tenon fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::file_libraries)
add_dependencies(tenon_cli tenon_plugins)
# These are nearly all library templates, which are slow to optimize and run once.
set_source_files_properties(arguments.cpp print_json.cpp PROPERTIES COMPILE_OPTIONS -O1)
