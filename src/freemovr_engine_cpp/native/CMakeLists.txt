cmake_minimum_required(VERSION 3.18)
project(freemovr_engine CXX)

include(../../native.cmake)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRAPHICS REQUIRED IMPORTED_TARGET
  egl gl glfw3 openscenegraph-osgAnimation openscenegraph-osgDB openscenegraph-osgUtil
  dbus-1 x11 xcomposite xext xrandr xscrnsaver)

add_library(engine STATIC
  bending.cpp bounds.cpp context.cpp crowds.cpp cube.cpp cube_layout.cpp desktop.cpp flips.cpp
  glass.cpp inhibitor.cpp model.cpp model_file.cpp model_parts.cpp node.cpp notices.cpp pass.cpp
  renderer.cpp screen.cpp soft_warp.cpp tiles.cpp warp.cpp)
set_source_files_properties(soft_warp.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno;-fno-trapping-math")
target_compile_definitions(engine PUBLIC GL_GLEXT_PROTOTYPES EGL_NO_X11)
target_compile_options(engine PRIVATE -Wall -Wextra)
target_link_libraries(engine PUBLIC PkgConfig::GRAPHICS Threads::Threads)

pybind11_add_module(_engine NO_EXTRAS bindings.cpp)
target_compile_options(_engine PRIVATE -O1)
target_link_libraries(_engine PRIVATE engine)
