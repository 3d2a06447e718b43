tenon_layer(backend USES tenon_graph tenon_memory EXCEPT ^kit/)

# Tenon::plugin_abi is plugin.h alone, for plug-ins in C.
add_library(tenon_plugin_abi INTERFACE)
target_include_directories(tenon_plugin_abi INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

# Tenon::plugin_kit gives a plug-in in C++ its own copy of the lower layers, from the library's very objects.
file(GLOB kit_sources CONFIGURE_DEPENDS kit/*.cpp)
add_library(tenon_plugin_kit STATIC ${kit_sources} $<TARGET_OBJECTS:tenon_core> $<TARGET_OBJECTS:tenon_graph>
  $<TARGET_OBJECTS:tenon_memory> $<TARGET_OBJECTS:tenon_backend> $<TARGET_OBJECTS:tenon_fmt>)
target_include_directories(tenon_plugin_kit PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_features(tenon_plugin_kit PUBLIC cxx_std_20)
target_link_libraries(tenon_plugin_kit PUBLIC tenon_plugin_abi PRIVATE $<BUILD_INTERFACE:tenon_fmt> Threads::Threads)
# What the kit lacks must fail to link, and not be found in the host by luck.
target_link_options(tenon_plugin_kit INTERFACE LINKER:--no-undefined)

foreach(name plugin_abi plugin_kit)
  add_library(Tenon::${name} ALIAS tenon_${name})
  set_target_properties(tenon_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
