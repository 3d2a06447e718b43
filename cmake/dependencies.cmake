# Finds what the build needs. Whatever is missing is reported at the end, in one message with the packages to install.

# Notes that the build uses a Debian package, and whether the variable `found` says that it is there.
function(tenon_need found package)
  set_property(GLOBAL APPEND PROPERTY TENON_PACKAGES ${package})
  if(NOT ${found})
    set_property(GLOBAL APPEND PROPERTY TENON_MISSING_PACKAGES ${package})
  endif()
endfunction()

macro(tenon_find_package name package)
  find_package(${name} QUIET)
  tenon_need(${name}_FOUND ${package})
endmacro()

function(tenon_find_header variable header package)
  find_path(${variable} ${header})
  tenon_need(${variable} ${package})
endfunction()

# Makes the target PkgConfig::<name> of pkg-config's modules. Each is given as MODULE=PACKAGE.
function(tenon_find_modules name)
  find_package(PkgConfig QUIET)
  if(NOT PKG_CONFIG_FOUND)
    tenon_need(PKG_CONFIG_FOUND pkg-config)
    return()
  endif()
  list(TRANSFORM ARGN REPLACE "=.*" "" OUTPUT_VARIABLE modules)
  list(TRANSFORM ARGN REPLACE ".*=" "" OUTPUT_VARIABLE packages)
  foreach(module package IN ZIP_LISTS modules packages)
    pkg_check_modules(tenon_${module} QUIET ${module})
    tenon_need(tenon_${module}_FOUND ${package})
  endforeach()
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${modules})
endfunction()

function(tenon_report_missing_packages)
  get_property(missing GLOBAL PROPERTY TENON_MISSING_PACKAGES)
  if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Tenon's build needs libraries that were not found. On Debian or Ubuntu:\n"
      "  sudo apt-get install ${missing}\n"
      "The library alone needs fewer: -DTENON_CLI=OFF -DTENON_OPENCL=OFF.")
  endif()
endfunction()
