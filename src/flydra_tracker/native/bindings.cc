#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "arrays.h"
#include "csv.h"
#include "guarded.h"
#include "smoother.h"

using namespace pybind11::literals;

namespace flydra {
namespace {

void BindDetector(py::module_& module) {
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const PixelKernels& kernels : AvailableKernels()) names.push_back(kernels.name);
    return names;
  });
  py::class_<BodyTraits>(module, "BodyTraits")
      .def(py::init<float, bool, float, float, float, float, float, float, float, float, float,
                    float, float>());
  py::class_<Expected>(module, "Expected")
      .def(py::init<BodyTraits, float, float, float, float, int>(), "plan"_a, "length_px"_a,
           "least_length_px"_a, "area_px"_a, "contrast"_a, "animals"_a);
  py::class_<SceneCondition>(module, "SceneCondition")
      .def_readonly("restarts", &SceneCondition::restarts)
      .def_readonly("nudges", &SceneCondition::nudges)
      .def_property_readonly(
          "nudged_px",
          [](const SceneCondition& c) { return std::pair(c.nudged_px.x, c.nudged_px.y); })
      .def_readonly("clutter_px", &SceneCondition::clutter_px)
      .def_readonly("unlike", &SceneCondition::unlike)
      .def_readonly("pale", &SceneCondition::pale);
  py::class_<GuardedDetector>(module, "Detector")
      .def(py::init([](const Image& watched, int threshold, double sigmas, double adaptation_frames,
                       int polarity, int min_area_px, int max_area_px, int max_points,
                       const std::string& instruction_set, const std::optional<Expected>& bodies) {
             const DetectorSettings settings{{threshold, sigmas, adaptation_frames},
                                             polarity,
                                             min_area_px,
                                             max_area_px,
                                             max_points,
                                             bodies};
             return std::make_unique<GuardedDetector>(settings, watched.shape(1), watched.shape(0),
                                                      watched.data(), instruction_set);
           }),
           "watched"_a, "threshold"_a, "sigmas"_a, "adaptation_frames"_a, "polarity"_a,
           "min_area_px"_a, "max_area_px"_a, "max_points"_a, "instruction_set"_a, "bodies"_a)
      .def("find",
           [dtypes = Dtypes()](GuardedDetector& detector, const Image& image) {
             const uint8_t* pixels = PixelsOf(image, detector);
             Findings found;
             {
               const py::gil_scoped_release released;
               const std::lock_guard lock(detector.mutex);
               found = detector.Detect(pixels);
             }
             return ToArrays(dtypes, found);
           })
      .def("take_upset", &GuardedDetector::TakeUpset)
      .def_readwrite("images", &GuardedDetector::images)
      .def(
          "start",
          [](GuardedDetector& detector, const Image& picture, bool settled) {
            const std::lock_guard lock(detector.mutex);
            detector.Start(PixelsOf(picture, detector), settled);
          },
          "picture"_a, "settled"_a)
      .def("background",
           [](GuardedDetector& detector) {
             const std::lock_guard lock(detector.mutex);
             return py::array_t<float>({detector.height(), detector.width()},
                                       detector.background().mean().data());
           })
      .def_property_readonly("condition",
                             [](const GuardedDetector& detector) { return detector.condition(); });
}

void BindCamera(py::module_& module) {
  using Layers = std::vector<std::pair<double, double>>;
  py::class_<Water>(module, "WaterModel")
      .def(py::init([](double index, const std::vector<std::tuple<Vector3, Vector3, Layers>>& walls,
                       double slack_m) {
             if (walls.empty()) throw py::value_error("water needs a wall");
             Water water{index, {}, slack_m};
             for (const auto& [point_m, normal, layers] : walls) {
               Wall& wall = water.walls.emplace_back(Wall{point_m, normal, {}, 0});
               for (const auto& [thickness_m, own] : layers) {
                 wall.layers.push_back({thickness_m, own});
                 wall.thickness_m += thickness_m;
               }
             }
             return water;
           }),
           "index"_a, "walls"_a, "slack_m"_a);
  py::class_<Camera>(module, "Camera")
      .def(py::init([](const Matrix34& matrix, const std::optional<std::array<double, 10>>& lens,
                       int width, int height, const std::optional<Water>& water) {
             const auto make_lens = [](auto... values) { return Lens{values...}; };
             return Camera(matrix,
                           lens ? std::optional(std::apply(make_lens, *lens)) : std::nullopt, width,
                           height, water);
           }),
           "matrix"_a, "lens"_a, "width"_a, "height"_a, "water"_a)
      .def("paths",
           [](const Camera& camera, const Vector3& point_m, double radius_m) {
             std::vector<Path> paths;
             camera.FindPaths(point_m, radius_m, true, paths);
             std::vector<std::tuple<int, Matrix34, double>> found;
             for (const Path& path : paths) {
               found.emplace_back(path.wall, path.image_from_point.matrix(), path.strength);
             }
             return found;
           })
      .def("project", [](const Camera& camera, const Vector3& point_m) {
        std::vector<Path> paths;
        camera.FindPaths(point_m, 0, false, paths);
        const Projection projection = camera.Project(point_m, paths[0]);
        return std::pair(projection.pixel, projection.jacobian);
      });
}

void BindTracker(py::module_& module) {
  py::class_<TrackerSettings>(module, "TrackerSettings")
      .def(py::init([](double acceleration_m_per_s2, double turn_s, double speed_m_per_s,
                       std::optional<double> plane_z_m, double pixel_noise_px, double tolerance_px,
                       double body_length_m, double max_unseen_s, int min_cameras,
                       double min_eccentricity, std::optional<int> animals, bool free_running) {
             return TrackerSettings{
                 {acceleration_m_per_s2, turn_s, speed_m_per_s, plane_z_m.has_value()},
                 plane_z_m,
                 pixel_noise_px,
                 tolerance_px,
                 body_length_m,
                 max_unseen_s,
                 min_cameras,
                 min_eccentricity,
                 animals.value_or(0),
                 free_running};
           }),
           "acceleration_m_per_s2"_a, "turn_s"_a, "speed_m_per_s"_a, "plane_z_m"_a,
           "pixel_noise_px"_a, "tolerance_px"_a, "body_length_m"_a, "max_unseen_s"_a,
           "min_cameras"_a, "min_eccentricity"_a, "animals"_a, "free_running"_a);
  py::class_<GuardedTracker>(module, "Tracker")
      .def(py::init<const TrackerSettings&, const std::vector<Camera>&, int64_t>())
      .def("set_period",
           [](GuardedTracker& tracker, double period_s) {
             const std::lock_guard lock(tracker.mutex);
             tracker.period_s = period_s;
           })
      .def("update",
           [dtypes = Dtypes()](GuardedTracker& tracker, double step_s, const py::list& points,
                               const py::list& shapes, const std::vector<double>& leads_s) {
             std::vector<PointSpan> spans(tracker.camera_count());
             std::vector<py::array> held;
             held.reserve(2 * spans.size());
             for (size_t camera = 0; camera < spans.size(); ++camera) {
               if (points[camera].is_none()) continue;
               spans[camera] = SpanOf(points[camera], shapes[camera], dtypes, held);
               spans[camera].lead_s = leads_s.at(camera);
             }
             tracker.Update(step_s, tracker.period_s, spans);
             return py::make_tuple(ToArray(dtypes.estimate, tracker.estimates()),
                                   ToArray(dtypes.association, tracker.associations()),
                                   ToArray(dtypes.head, tracker.heads()));
           })
      .def("update_many",
           [dtypes = Dtypes()](GuardedTracker& tracker, const std::vector<double>& steps_s,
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
               block = tracker.UpdateMany(steps_s, tracker.period_s, counts.data(), leads_s.data(),
                                          span);
             }
             return py::make_tuple(ToArray(dtypes.estimate, block.estimates),
                                   ToArray(dtypes.association, block.associations),
                                   Array<int64_t>({steps_s.size(), size_t{2}}, block.counts.data()),
                                   ToArray(dtypes.head, block.heads));
           })
      .def("clear", &Tracker::Clear)
      .def("recalibrate",
           [](GuardedTracker& tracker, const std::vector<Camera>& cameras) {
             const std::lock_guard lock(tracker.mutex);
             tracker.Recalibrate(cameras);
             return tracker.next_frame;
           })
      .def("take_samples",
           [](GuardedTracker& tracker) {
             const std::lock_guard lock(tracker.mutex);
             const std::vector<double> taken = tracker.TakeSamples();
             const size_t width = Sampler::Width(tracker.camera_count());
             return Array<double>({taken.size() / width, width}, taken.data());
           })
      .def("noise_px",
           [](GuardedTracker& tracker, int camera) {
             const std::lock_guard lock(tracker.mutex);
             return tracker.NoisePx(camera);
           })
      .def("tolerance_px",
           [](GuardedTracker& tracker, int camera) {
             const std::lock_guard lock(tracker.mutex);
             return tracker.TolerancePx(camera);
           })
      .def("take_census",
           [](GuardedTracker& tracker) {
             const std::lock_guard lock(tracker.mutex);
             const Census taken = tracker.TakeCensus();
             return std::tuple(taken.frames, taken.reported, taken.headless, taken.inert,
                               taken.surplus, taken.outside);
           })
      .def("take_discrepancies", [](GuardedTracker& tracker, int camera, double moving_px_per_s) {
        const std::lock_guard lock(tracker.mutex);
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
    return Smooth(settings.motion, settings.body_length_m, cameras, noise_px, live, sightings);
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
  flydra::BindLoop(module);
  flydra::BindSketcher(module);
  flydra::BindFilm(module);
  flydra::BindOffline(module);
}
