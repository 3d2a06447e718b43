tenon_find_package(CLI11 libcli11-dev)
tenon_find_package(nlohmann_json nlohmann-json3-dev)
tenon_find_modules(png_library libpng=libpng-dev)
tenon_find_modules(jpeg_library libjpeg=libjpeg-dev libexif=libexif-dev)
tenon_find_modules(bmp_library stb=libstb-dev)
tenon_find_modules(zip_library libzip=libzip-dev)
tenon_find_modules(wav_library sndfile=libsndfile1-dev)

# The page of `inspect --html` becomes one string, with its style and script in it.
foreach(part html css js)
  file(READ print/page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS print/page/page.${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT generated/page.inc @ONLY CONTENT [[R"page(@page@)page"]])

include_directories(. ${CMAKE_CURRENT_BINARY_DIR}/generated)
link_libraries(Tenon::tenon tenon_fmt)
add_compile_options(-fopenmp-simd)

# These are nearly all library templates, which are slow to optimize and run once.
set_source_files_properties(arguments.cpp print/print_json.cpp PROPERTIES COMPILE_OPTIONS -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/codecs/(png|jpeg|bmp|zip|wav).cpp$")
add_executable(tenon_cli ${sources})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon UNITY_BUILD ${TENON_UNITY})
target_link_libraries(tenon_cli PRIVATE
  tenon_conformance CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# Their libraries would add 3 ms to every start, so the command opens these modules only for a file that needs one.
set(codecs "")
foreach(codec png jpeg bmp zip wav)
  add_library(tenon_${codec}_codec MODULE codecs/${codec}.cpp)
  target_link_libraries(tenon_${codec}_codec PRIVATE PkgConfig::${codec}_library)
  set_target_properties(tenon_${codec}_codec PROPERTIES
    PREFIX "" OUTPUT_NAME ${codec} LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tenon>/tenon-codecs)
  list(APPEND codecs tenon_${codec}_codec)
endforeach()
add_dependencies(tenon_cli tenon_plugins ${codecs})
set(TENON_CODECS ${codecs} PARENT_SCOPE)
