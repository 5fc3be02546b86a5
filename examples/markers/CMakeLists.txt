# cmake -B build -DCMAKE_PREFIX_PATH=DIR && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(axpy C CXX Fortran)
find_package(rprof 0.1 REQUIRED)

add_executable(axpy-c axpy.c)
target_link_libraries(axpy-c PRIVATE rprof::markers)

add_executable(axpy-cpp axpy.cpp)
target_link_libraries(axpy-cpp PRIVATE rprof::markers)

add_executable(axpy-fortran axpy.f90)
target_link_libraries(axpy-fortran PRIVATE rprof::fortran)
