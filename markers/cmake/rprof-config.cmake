# For find_package(rprof), with this directory in CMAKE_PREFIX_PATH.
#
#   rprof::markers   rprof.h, for C and C++
#   rprof::fortran   the module rprof, if the project has enabled Fortran

if(NOT TARGET rprof::markers)
  add_library(rprof::markers INTERFACE IMPORTED)
  set_target_properties(rprof::markers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
endif()

# A compiled module suits only the compiler that made it, so each project builds its own.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET rprof::fortran)
  add_library(rprof_fortran STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/rprof.f90")
  set_target_properties(rprof_fortran PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/rprof_modules"
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/rprof_modules")
  add_library(rprof::fortran ALIAS rprof_fortran)
endif()
