#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>

#include "crowds.h"
#include "desktop.h"
#include "errors.h"
#include "model.h"
#include "notices.h"
#include "renderer.h"

namespace py = pybind11;
using namespace freemovr;
using namespace pybind11::literals;

namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Table = std::optional<Array<float>>;
using Vector = std::array<double, 3>;
using Quaternion = std::array<double, 4>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

Rows ToRows(const Table& table, int columns) {
  if (!table) return {nullptr, 0};
  if (table->ndim() != 2 || table->shape(1) != columns) {
    throw py::value_error("Expected an array with " + std::to_string(columns) + " columns.");
  }
  return {table->data(), size_t(table->shape(0))};
}

void RequireFourChannels(const py::array& image) {
  if (image.ndim() != 3 || image.shape(2) != 4 || !image.size()) {
    throw py::value_error("Expected an array of shape (height, width, 4).");
  }
}

/// Files may hold text in any encoding.
py::str ToText(const std::string& bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "replace"));
}

py::list ToTexts(const std::vector<std::string>& all) {
  py::list texts;
  for (const std::string& bytes : all) texts.append(ToText(bytes));
  return texts;
}

void Raise(const char* kind, const std::exception& error) {
  PyErr_SetObject(py::module_::import("freemovr.errors").attr(kind).ptr(),
                  ToText(error.what()).ptr());
}

void BindScene(py::module_& m) {
  py::enum_<Layer>(m, "Layer")
      .value("SOLID", Layer::kSolid)
      .value("BLENDED", Layer::kBlended)
      .value("DOTS", Layer::kDots)
      .value("SKY", Layer::kSky);
  py::class_<Program>(m, "Program").def(py::init<std::string, std::string>());
  py::class_<Texture>(m, "Texture")
      .def(py::init<bool, std::array<int, 2>, bool, float>(), "smooth"_a, "wraps"_a, "srgb"_a,
           "anisotropy"_a)
      .def("set_image", [](Texture& texture, const Array<uint8_t>& rgba) {
        RequireFourChannels(rgba);
        texture.SetImage(rgba.data(), rgba.shape(1), rgba.shape(0));
      });
  py::class_<Placement>(m, "Placement").def(py::init<Vector, Quaternion, Vector>());
  py::class_<NodeChange>(m, "NodeChange").def(py::init<std::optional<Placement>, bool>());
  m.attr("FIRST_LIGHT") = Node::kFirstLight;
  py::class_<Node>(m, "Node")
      .def(py::init<>())
      .def("add", &Node::Add)
      .def("place",
           [](Node& node, Vector position_m, Quaternion orientation_xyzw, Vector scale) {
             node.Place({position_m, orientation_xyzw, scale});
           })
      .def("set_visible", &Node::SetVisible)
      .def("set_layer", &Node::SetLayer)
      .def("set_program", &Node::SetProgram)
      .def("set_uniform", &Node::SetUniform)
      .def("set_texture", &Node::SetTexture)
      .def("set_mesh",
           [](Node& node, const Table& vertices_m, const Table& normals, const Table& uv,
              const Table& colours, const Array<uint32_t>& triangles, float reach_m) {
             node.SetMesh(ToRows(vertices_m, 3), ToRows(normals, 3), ToRows(uv, 2),
                          ToRows(colours, 4),
                          {triangles.data(), triangles.data() + triangles.size()}, reach_m);
           })
      .def("set_vertices",
           [](Node& node, const Table& vertices_m, const Table& normals) {
             node.SetVertices(ToRows(vertices_m, 3), ToRows(normals, 3));
           })
      .def("share_mesh", &Node::ShareMesh)
      .def("add_stand_in", &Node::AddStandIn)
      .def("set_instances",
           [](Node& node, const Table& rows) { node.SetInstances(ToRows(rows, kInstanceColumns)); })
      .def("set_dots", [](Node& node, const Table& rows,
                          bool angular) { node.SetDots(ToRows(rows, kDotColumns), angular); })
      .def("set_light", &Node::SetLight)
      .def("set_lighting", &Node::SetLighting);
  py::class_<BufferDots, Node>(m, "BufferDots").def(py::init<>()).def("show", &BufferDots::Show);
  py::class_<Model, Node>(m, "Model")
      .def(py::init([](const std::string& path, const std::string& stand_in, bool y_up) {
             const py::gil_scoped_release unlocked;
             return std::make_unique<Model>(path, stand_in, y_up);
           }),
           "path"_a, "stand_in"_a, "y_up"_a)
      .def_static("survives", &Model::Survives)
      .def("pose", &Model::Pose)
      .def("set_opacity", &Model::SetOpacity)
      .def_property_readonly("node_names", [](const Model& m) { return ToTexts(m.NodeNames()); })
      .def_property_readonly("animations_s", &Model::AnimationDurations)
      .def_property_readonly("moves_by_itself", &Model::MovesByItself)
      .def_property_readonly("files", [](const Model& m) { return ToTexts(m.files()); })
      .def_property_readonly("warnings", [](const Model& m) { return ToTexts(m.warnings()); });
}

void BindRenderer(py::module_& m) {
  m.def("monitors", [] {
    py::list found;
    for (const Monitor& monitor : Monitors()) {
      found.append(
          py::make_tuple(monitor.name, monitor.width_px, monitor.height_px, monitor.refresh_hz));
    }
    return found;
  });
  m.def("is_xwayland", [](const std::string& name) { return Desktop(name).IsXwayland(); });
  py::class_<WindowState>(m, "WindowState")
      .def_readonly("monitor", &WindowState::monitor)
      .def_readonly("monitor_away", &WindowState::monitor_away)
      .def_readonly("blanked", &WindowState::blanked)
      .def_readonly("on_xwayland", &WindowState::on_xwayland)
      .def_readonly("may_idle", &WindowState::may_idle);
  py::class_<WindowOptions>(m, "WindowOptions")
      .def(py::init<std::string, std::string, bool, bool, bool, int, int, int, int>(), "title"_a,
           "monitor"_a, "fullscreen"_a, "decorated"_a, "vsync"_a, "left_px"_a, "top_px"_a,
           "width_px"_a, "height_px"_a);
  py::class_<Response>(m, "Response")
      .def(py::init<Point, std::vector<Point>, bool, bool>(), "gamma"_a, "table"_a, "red_max"_a,
           "lifted"_a = false);
  py::class_<Quality>(m, "Quality")
      .def(py::init<int, int, bool, bool>(), "cube_px"_a, "samples"_a, "deep"_a, "soft"_a = false);
  py::class_<Viewpoint>(m, "Viewpoint").def(py::init<Vector, Quaternion, Point>());
  py::class_<DrawnCube>(m, "DrawnCube")
      .def_readonly("width", &DrawnCube::width)
      .def_readonly("height", &DrawnCube::height)
      .def_readonly("deep", &DrawnCube::deep)
      .def_readonly("half_px", &DrawnCube::half_px)
      .def_readonly("centres_px", &DrawnCube::centres_px)
      .def_readonly("eye_m", &DrawnCube::eye_m)
      .def_property_readonly("size_bytes", &DrawnCube::SizeBytes);
  py::class_<Renderer>(m, "Renderer")
      .def(py::init<std::optional<WindowOptions>, double>(), "window"_a, "near_m"_a)
      .def("configure", &Renderer::Configure, "frame"_a, "response"_a, "quality"_a,
           "walls"_a = Glass(), WithoutGil())
      .def(
          "set_map",
          [](Renderer& renderer, int frame, const Array<float>& points, const Table& streaks) {
            RequireFourChannels(points);
            if (streaks && streaks->size() != points.size()) {
              throw py::value_error("Expected streaks in the shape of the points.");
            }
            const py::gil_scoped_release unlocked;
            renderer.SetMap(frame, {int(points.shape(1)), int(points.shape(0)), points.data(),
                                    streaks ? streaks->data() : nullptr});
          },
          "frame"_a, "points_and_weights"_a, "streaks"_a = py::none())
      .def("compile", &Renderer::Compile, WithoutGil())
      .def("upload", &Renderer::Upload, WithoutGil())
      .def("draw", &Renderer::Draw, WithoutGil())
      .def("draw_cube", &Renderer::DrawCube, WithoutGil())
      .def("copy_cube", &Renderer::CopyCube, WithoutGil())
      .def("fill_frame", &Renderer::FillFrame, WithoutGil())
      .def("make_buffer", &Renderer::MakeBuffer)
      .def("free_buffer", &Renderer::FreeBuffer)
      .def("read_floats",
           [](Renderer& renderer, unsigned buffer, size_t count) {
             Array<float> floats(count);
             renderer.ReadBuffer(buffer, floats.nbytes(), floats.mutable_data());
             return floats;
           })
      .def("while_current",
           [](Renderer& renderer, const py::function& action) {
             py::object result;
             renderer.WhileCurrent([&] { result = action(); });
             return result;
           })
      .def("overlay", &Renderer::Overlay, WithoutGil())
      .def("finish", &Renderer::Finish, WithoutGil())
      .def("present", &Renderer::Present, WithoutGil())
      .def("read",
           [](Renderer& renderer, int frame) {
             const auto [width, height] = renderer.FrameSize(frame);
             Array<uint8_t> image({height, width, 3});
             uint8_t* rgb = image.mutable_data();
             {
               const py::gil_scoped_release unlocked;
               renderer.Read(frame, rgb);
             }
             return image;
           })
      .def_property_readonly("window_size_px", &Renderer::WindowSize)
      .def_property_readonly("window_state", &Renderer::window_state)
      .def("is_composited", &Renderer::IsComposited, WithoutGil())
      .def_property_readonly("flip", &Renderer::flip)
      .def_property_readonly("device", &Renderer::device);
}

}  // namespace

PYBIND11_MODULE(_engine, m) {
  CaptureNotices();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      Raise("InputError", error);
    } catch (const SetupError& error) {
      Raise("SetupError", error);
    }
  });
  BindScene(m);
  BindRenderer(m);
}
