# xxHash is used through its header alone.
tenon_find_header(XXHASH_INCLUDE_DIR xxhash.h libxxhash-dev)
include_directories(SYSTEM ${XXHASH_INCLUDE_DIR})

tenon_layer(core USES Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")
set_source_files_properties(halves.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
