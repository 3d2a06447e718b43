# Both libraries are used through their headers alone.
tenon_find_header(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h libflatbuffers-dev)
tenon_find_header(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp libprotozero-dev)
include_directories(SYSTEM ${FLATBUFFERS_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})

tenon_layer(formats USES tenon_graph)
# Otherwise FlexBuffers needs the compiled library, for numbers in text, which are never read here.
target_compile_definitions(tenon_formats PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
