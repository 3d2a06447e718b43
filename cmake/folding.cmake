# Many kernels compile to the same bytes for several instruction sets. A linker that keeps one copy of each makes the
# library a tenth smaller, and no slower. Two of its functions may then have one address, so never compare those.
include(CheckLinkerFlag)

# GNU's default linker cannot do it. One that the user has chosen stays.
if(NOT CMAKE_SHARED_LINKER_FLAGS MATCHES -fuse-ld AND NOT CMAKE_LINKER_TYPE)
  foreach(linker gold lld)
    check_linker_flag(CXX "-fuse-ld=${linker};LINKER:--icf=all" TENON_${linker}_FOLDS)
    if(TENON_${linker}_FOLDS)
      target_link_options(tenon PRIVATE "$<$<CONFIG:Release,MinSizeRel,>:-fuse-ld=${linker};LINKER:--icf=all>")
      break()
    endif()
  endforeach()
endif()
