cmake_minimum_required(VERSION 3.18)
project(flydra_tracker_native CXX)

include(../../native.cmake)
# Without fused multiply-adds, every instruction set gives the same bits.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)

find_package(Threads REQUIRED)
find_package(Eigen3 3.3 REQUIRED NO_MODULE)

add_library(detection STATIC
  anatomy.cc background.cc bodies.cc detector.cc drift.cc huddle.cc pixel_kernels.cc rows.cc runs.cc
  silhouette.cc)

add_library(tracking STATIC
  assignment.cc association.cc birth.cc camera.cc discrepancy.cc head.cc motion_filter.cc
  orientation.cc roll.cc sampler.cc smoother.cc tracker.cc water.cc)
target_link_libraries(tracking PUBLIC Eigen3::Eigen)
# Eigen is then compiled once.
set_target_properties(tracking PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(loop STATIC bundler.cc hindsight.cc loop.cc outlet.cc)
target_link_libraries(loop PUBLIC detection tracking Threads::Threads)
set_target_properties(loop PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

pybind11_add_module(_native NO_EXTRAS bindings.cc csv.cc film.cc loop_bindings.cc sketch.cc
  sketch_bindings.cc)
set_source_files_properties(bindings.cc loop_bindings.cc sketch_bindings.cc
  PROPERTIES COMPILE_OPTIONS -O1)  # builds faster
target_link_libraries(_native PRIVATE loop)
