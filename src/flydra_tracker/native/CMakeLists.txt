cmake_minimum_required(VERSION 3.18)
project(flydra_tracker_native CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Without fused multiply-adds, every instruction set gives the same bits.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)

option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(SANITIZE)
  set(checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${checks} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(${checks})
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 3.3 REQUIRED NO_MODULE)

add_library(detection STATIC
  anatomy.cc background.cc bodies.cc detector.cc drift.cc huddle.cc pixel_kernels.cc rows.cc runs.cc
  silhouette.cc)

add_library(tracking STATIC
  assignment.cc association.cc birth.cc camera.cc discrepancy.cc head.cc motion_filter.cc
  orientation.cc roll.cc smoother.cc tracker.cc)
target_link_libraries(tracking PUBLIC Eigen3::Eigen)
# Eigen is then compiled once.
set_target_properties(tracking PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(loop STATIC bundler.cc hindsight.cc loop.cc outlet.cc)
target_link_libraries(loop PUBLIC detection tracking Threads::Threads)
set_target_properties(loop PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

pybind11_add_module(_native NO_EXTRAS bindings.cc csv.cc loop_bindings.cc)
set_source_files_properties(bindings.cc loop_bindings.cc PROPERTIES COMPILE_OPTIONS -O1)  # builds faster
target_link_libraries(_native PRIVATE loop)
