# Tenon::tenon is the library. Tenon::plugin_kit, Tenon::plugin_abi and tenon_add_plugin are for writing backends.

# Only the kit needs this, so an application may do without it.
find_package(Threads QUIET)

include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
