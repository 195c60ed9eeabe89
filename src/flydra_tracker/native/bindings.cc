#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>
#include <mutex>

#include "csv.h"
#include "detector.h"
#include "smoother.h"
#include "tracker.h"

namespace py = pybind11;
using namespace py::literals;

namespace flydra {
namespace {

template <class Value>
using Array = py::array_t<Value, py::array::c_style>;
using Image = Array<uint8_t>;

template <class Row>
py::dtype DtypeOf(const char* name) {
  const py::dtype dtype = py::module_::import("freemovr.observations").attr(name);
  if (dtype.itemsize() != sizeof(Row)) {
    throw py::import_error(std::string(name) + " has changed. Rebuild with scripts/build tracker.");
  }
  return dtype;
}

template <class Row>
py::array ToArray(const py::dtype& dtype, const std::vector<Row>& rows) {
  py::array array(dtype, static_cast<py::ssize_t>(rows.size()));
  if (!rows.empty()) std::memcpy(array.mutable_data(), rows.data(), rows.size() * sizeof(Row));
  return array;
}

struct Dtypes {
  py::dtype point = DtypeOf<Point>("POINT"), estimate = DtypeOf<Estimate>("ESTIMATE"),
            association = DtypeOf<Association>("ASSOCIATION"), shape = DtypeOf<Shape>("SHAPE"),
            head = DtypeOf<Head>("HEAD");
};

// Replaces the array by a copy if its rows are not packed.
template <class Row>
const Row* RowsOf(py::array& rows, const py::dtype& dtype, const char* complaint) {
  if (!rows.dtype().is(dtype) && !rows.dtype().equal(dtype)) throw py::type_error(complaint);
  if (!(rows.flags() & py::array::c_style) ||
      reinterpret_cast<uintptr_t>(rows.data()) % alignof(Row)) {
    rows = rows.attr("copy")();
  }
  return static_cast<const Row*>(rows.data());
}

// `held` keeps the rows alive.
PointSpan SpanOf(const py::handle& points, const py::handle& shapes, const Dtypes& dtypes,
                 std::vector<py::array>& held) {
  PointSpan span;
  span.data = RowsOf<Point>(held.emplace_back(py::reinterpret_borrow<py::object>(points)),
                            dtypes.point, "points must be an array of freemovr.observations.POINT");
  span.size = held.back().size();
  span.reported = true;
  if (shapes.is_none()) return span;
  span.shapes =
      RowsOf<Shape>(held.emplace_back(py::reinterpret_borrow<py::object>(shapes)), dtypes.shape,
                    "shapes must be an array of freemovr.observations.SHAPE");
  if (static_cast<size_t>(held.back().size()) != span.size) {
    throw py::value_error("there must be one shape for each point");
  }
  return span;
}

// Detection runs without the interpreter's lock, so it needs its own.
struct LockedDetector : Detector {
  using Detector::Detector;
  std::mutex mutex;

  const uint8_t* PixelsOf(const Image& image) const {
    if (image.size() != py::ssize_t{width()} * height()) {
      throw py::value_error("the image is not of the detector's size");
    }
    return image.data();
  }
};

void BindDetector(py::module_& module) {
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const PixelKernels& kernels : AvailableKernels()) names.push_back(kernels.name);
    return names;
  });
  py::class_<BodyPlan>(module, "BodyPlan")
      .def(py::init<float, bool, float, float, float, float, float, float, float, float, float,
                    float, float>());
  py::class_<Expected>(module, "Expected")
      .def(py::init<BodyPlan, float, float, float, float, int>(), "plan"_a, "length_px"_a,
           "least_length_px"_a, "area_px"_a, "contrast"_a, "animals"_a);
  py::class_<Condition>(module, "Condition")
      .def_readonly("restarts", &Condition::restarts)
      .def_readonly("nudges", &Condition::nudges)
      .def_property_readonly(
          "nudged_px", [](const Condition& c) { return std::pair(c.nudged_px.x, c.nudged_px.y); })
      .def_readonly("clutter_px", &Condition::clutter_px)
      .def_readonly("unlike", &Condition::unlike)
      .def_readonly("pale", &Condition::pale);
  py::class_<LockedDetector>(module, "Detector")
      .def(py::init([](const Image& watched, int threshold, double sigmas, double adaptation_frames,
                       int polarity, int min_area_px, int max_area_px, int max_points,
                       const std::string& instruction_set, const std::optional<Expected>& bodies) {
             const DetectorSettings settings{{threshold, sigmas, adaptation_frames},
                                             polarity,
                                             min_area_px,
                                             max_area_px,
                                             max_points,
                                             bodies};
             return std::make_unique<LockedDetector>(settings, watched.shape(1), watched.shape(0),
                                                     watched.data(), instruction_set);
           }),
           "watched"_a, "threshold"_a, "sigmas"_a, "adaptation_frames"_a, "polarity"_a,
           "min_area_px"_a, "max_area_px"_a, "max_points"_a, "instruction_set"_a, "bodies"_a)
      .def("find",
           [dtypes = Dtypes()](LockedDetector& detector, const Image& image) {
             const uint8_t* pixels = detector.PixelsOf(image);
             Findings found;
             {
               const py::gil_scoped_release released;
               const std::lock_guard lock(detector.mutex);
               found = detector.Detect(pixels);
             }
             py::object shapes = py::none(), outlines = py::none();
             if (!found.shapes.empty()) {
               shapes = ToArray(dtypes.shape, found.shapes);
               outlines =
                   py::array_t<float>({static_cast<int>(found.outlines.size()), kOutlineCorners, 2},
                                      found.outlines[0].corners[0]);
             }
             return py::make_tuple(ToArray(dtypes.point, found.points), shapes, outlines,
                                   detector.condition().restarts + detector.condition().nudges);
           })
      .def(
          "start",
          [](LockedDetector& detector, const Image& picture, bool settled) {
            const std::lock_guard lock(detector.mutex);
            detector.Start(detector.PixelsOf(picture), settled);
          },
          "picture"_a, "settled"_a)
      .def("background",
           [](LockedDetector& detector) {
             const std::lock_guard lock(detector.mutex);
             return py::array_t<float>({detector.height(), detector.width()},
                                       detector.background().mean().data());
           })
      .def_property_readonly("condition",
                             [](const LockedDetector& detector) { return detector.condition(); });
}

void BindCamera(py::module_& module) {
  py::class_<Camera>(module, "Camera")
      .def(py::init([](const Matrix34& matrix, const std::optional<std::array<double, 10>>& lens,
                       int width, int height, const std::optional<std::array<double, 2>>& water) {
             const auto make_lens = [](auto... values) { return Lens{values...}; };
             return Camera(
                 matrix, lens ? std::optional(std::apply(make_lens, *lens)) : std::nullopt, width,
                 height, water ? std::optional(Water{(*water)[0], (*water)[1]}) : std::nullopt);
           }),
           "matrix"_a, "lens"_a, "width"_a, "height"_a, "water"_a)
      .def("project", [](const Camera& camera, const Vector3& point_m) {
        const Projection projection = camera.Project(point_m);
        return std::pair(projection.pixel, projection.jacobian);
      });
}

void BindTracker(py::module_& module) {
  py::class_<TrackerSettings>(module, "TrackerSettings")
      .def(py::init([](double acceleration_m_per_s2, double turn_s, double speed_m_per_s,
                       std::optional<double> plane_z_m, double pixel_noise_px, double tolerance_px,
                       double body_length_m, double max_unseen_s, int min_cameras,
                       double min_eccentricity, std::optional<int> animals) {
             return TrackerSettings{
                 {acceleration_m_per_s2, turn_s, speed_m_per_s, plane_z_m.has_value()},
                 plane_z_m,
                 pixel_noise_px,
                 tolerance_px,
                 body_length_m,
                 max_unseen_s,
                 min_cameras,
                 min_eccentricity,
                 animals.value_or(0)};
           }),
           "acceleration_m_per_s2"_a, "turn_s"_a, "speed_m_per_s"_a, "plane_z_m"_a,
           "pixel_noise_px"_a, "tolerance_px"_a, "body_length_m"_a, "max_unseen_s"_a,
           "min_cameras"_a, "min_eccentricity"_a, "animals"_a);
  py::class_<Tracker>(module, "Tracker")
      .def(py::init<const TrackerSettings&, const std::vector<Camera>&>())
      .def("update",
           [dtypes = Dtypes()](Tracker& tracker, double step_s, const py::list& points,
                               const py::list& shapes, const std::vector<double>& leads_s) {
             std::vector<PointSpan> spans(tracker.camera_count());
             std::vector<py::array> held;
             held.reserve(2 * spans.size());
             for (size_t camera = 0; camera < spans.size(); ++camera) {
               if (points[camera].is_none()) continue;
               spans[camera] = SpanOf(points[camera], shapes[camera], dtypes, held);
               if (!leads_s.empty()) spans[camera].lead_s = leads_s.at(camera);
             }
             tracker.Update(step_s, spans);
             return py::make_tuple(ToArray(dtypes.estimate, tracker.estimates()),
                                   ToArray(dtypes.association, tracker.associations()),
                                   ToArray(dtypes.head, tracker.heads()));
           })
      .def("update_many",
           [dtypes = Dtypes()](Tracker& tracker, const std::vector<double>& steps_s,
                               const Array<int64_t>& counts, const Array<double>& leads_s,
                               const py::object& points, const py::object& shapes) {
             const py::ssize_t cells = steps_s.size() * tracker.camera_count();
             if (counts.size() != cells || leads_s.size() != cells) {
               throw py::value_error("the tables need a cell for each frame and camera");
             }
             std::vector<py::array> held;
             const PointSpan span = SpanOf(points, shapes, dtypes, held);
             TrackBlock block;
             {
               const py::gil_scoped_release released;
               block = tracker.UpdateMany(steps_s, counts.data(), leads_s.data(), span);
             }
             return py::make_tuple(ToArray(dtypes.estimate, block.estimates),
                                   ToArray(dtypes.association, block.associations),
                                   Array<int64_t>({steps_s.size(), size_t{2}}, block.counts.data()),
                                   ToArray(dtypes.head, block.heads));
           })
      .def("clear", &Tracker::Clear)
      .def("noise_px", &Tracker::NoisePx)
      .def("tolerance_px", &Tracker::TolerancePx)
      .def("take_census",
           [](Tracker& tracker) {
             const Census taken = tracker.TakeCensus();
             return std::tuple(taken.frames, taken.reported, taken.headless, taken.inert,
                               taken.surplus);
           })
      .def("take_discrepancies", [](Tracker& tracker, int camera, double moving_px_per_s) {
        const DiscrepancySummary taken = tracker.TakeDiscrepancies(camera, moving_px_per_s);
        return std::tuple(taken.samples, taken.strays, taken.residual_px, taken.lag_s);
      });
  module.def("assign", [](const py::array_t<double>& gains) {
    const auto gain = gains.unchecked<2>();
    Assignment assignment;
    assignment.Reset(gain.shape(0));
    for (int row = 0; row < gain.shape(0); ++row) {
      for (int column = 0; column < gain.shape(1); ++column) {
        if (gain(row, column) > 0) assignment.Offer(row, column, gain(row, column));
      }
    }
    return assignment.Solve(gain.shape(1));
  });
}

void BindOffline(py::module_& module) {
  module.def("smooth", [](const TrackerSettings& settings, const std::vector<Camera>& cameras,
                          const std::vector<double>& noise_px, const Rows<4>& live,
                          const Rows<5>& sightings) {
    return Smooth(settings.motion, cameras, noise_px, live, sightings);
  });
  module.def("format_csv", [](const Array<double>& values, const std::vector<bool>& whole) {
    if (values.ndim() != 2 || values.shape(1) != static_cast<py::ssize_t>(whole.size())) {
      throw py::value_error("the rows do not match the columns");
    }
    const py::gil_scoped_release released;
    return FormatCsv(values.data(), values.shape(0), whole);
  });
}

}  // namespace
}  // namespace flydra

PYBIND11_MODULE(_native, module) {
  flydra::BindDetector(module);
  flydra::BindCamera(module);
  flydra::BindTracker(module);
  flydra::BindOffline(module);
}
