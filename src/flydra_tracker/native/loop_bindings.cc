#include <pybind11/stl.h>

#include "arrays.h"
#include "loop.h"

namespace flydra {
namespace {

using namespace pybind11::literals;
using Released = py::call_guard<py::gil_scoped_release>;

// `found` has the fields of the Python class Found.
void Fill(Shot& shot, const py::handle& found, const Dtypes& dtypes) {
  std::vector<py::array> held;
  const PointSpan span = SpanOf(found.attr("points"), found.attr("shapes"), dtypes, held);
  shot.found = {{span.data, span.data + span.size}, {}, {}};
  if (span.shapes) shot.found.shapes.assign(span.shapes, span.shapes + span.size);
  if (const py::object given = found.attr("keypoints"); !given.is_none()) {
    const py::array_t<double, py::array::c_style | py::array::forcecast> keypoints(given);
    shot.keypoints.assign(keypoints.data(), keypoints.data() + keypoints.size());
  }
}

/// Keeps each image alive for as long as it is needed. The threads that serve it must end first.
class PythonLoop {
 public:
  PythonLoop(const LoopSettings& settings, const std::vector<GuardedDetector*>& detectors,
             GuardedTracker* tracker)
      : detectors_(detectors),
        loop(settings, detectors, tracker, [this](Shot& shot) { return Examine(shot); }) {
    if (detectors.size() != settings.names.size() ||
        (tracker && tracker->camera_count() != detectors.size())) {
      throw py::value_error("the names, the detectors and the tracker differ in their cameras");
    }
  }

  void Put(const py::object& parcel, int camera, int64_t frame, double exposure_s,
           double received_s, const std::string& clock, double due_at,
           const std::optional<Image>& image, const py::object& found) {
    const auto shot = std::make_shared<Shot>();
    shot->ticket = ++tickets_, shot->camera = camera, shot->frame = frame;
    shot->exposure_s = exposure_s, shot->received_s = received_s, shot->due_at = due_at;
    shot->clock = clock;
    const GuardedDetector* detector = detectors_.at(camera);
    if (image) {
      shot->pixels = detector ? PixelsOf(*image, *detector) : image->data();
      images_.emplace(shot->ticket, std::pair(shot, *image));
    } else {
      Fill(*shot, found, dtypes_);
    }
    parcels_.emplace(shot->ticket, parcel);
    // The thread that this wakes may take the core, and other cameras' drivers need the lock.
    const py::gil_scoped_release released;
    loop.Put(shot);
  }

  // A whole frame's blobs, camera after camera, with a negative count for a missing image. Their
  // results are for TakeFrames, so a loop takes either these or parcels.
  void PutFrame(int64_t frame, double exposure_s, double received_s, double due_at,
                const std::vector<int>& counts, const py::object& points,
                const py::object& shapes) {
    std::vector<py::array> held;
    const PointSpan span = SpanOf(points, shapes, dtypes_, held);
    size_t first = 0;
    for (size_t camera = 0; camera < detectors_.size(); ++camera) {
      if (counts.at(camera) < 0) continue;
      const size_t end = first + counts[camera];
      if (end > static_cast<size_t>(span.size)) throw py::value_error("there are too few points");
      const auto shot = std::make_shared<Shot>();
      shot->camera = camera, shot->frame = frame;
      shot->exposure_s = exposure_s, shot->received_s = received_s, shot->due_at = due_at;
      shot->found.points.assign(span.data + first, span.data + end);
      const auto known = [](const Shape& shape) { return !std::isnan(shape.head.x); };
      if (span.shapes && std::any_of(span.shapes + first, span.shapes + end, known))
        shot->found.shapes.assign(span.shapes + first, span.shapes + end);
      loop.Put(shot);
      first = end;
    }
  }

  py::list TakeFrames() {
    py::list taken;
    for (const Result& result : loop.Take()) {
      if (result.fate != Fate::kFramed) continue;
      const Bundle& bundle = result.bundle;
      int images = 0;
      double received_s = -INFINITY;
      for (const ShotPtr& shot : bundle.shots) {
        if (shot) ++images, received_s = std::max(received_s, shot->received_s);
      }
      taken.append(py::make_tuple(bundle.frame, bundle.exposure_s, RowsOfTracks(result), received_s,
                                  images, bundle.closed_at, result.track_s));
    }
    return taken;
  }

  py::list Take() {
    for (auto each = images_.begin(); each != images_.end();) {
      each = each->second.first->pixels_done ? images_.erase(each) : std::next(each);
    }
    py::list taken;
    for (const Result& result : loop.Take()) {
      py::list images;
      for (const ShotPtr& shot : result.bundle.shots) {
        if (!shot) continue;
        images.append(py::make_tuple(parcels_.extract(shot->ticket).mapped(),
                                     ToArrays(dtypes_, shot->found), shot->condition,
                                     shot->detect_s));
      }
      taken.append(py::make_tuple(result.fate, images, result.bundle.frame,
                                  result.bundle.exposure_s, RowsOfTracks(result),
                                  result.bundle.closed_at, result.published_at, result.track_s));
    }
    return taken;
  }

 private:
  py::tuple RowsOfTracks(const Result& result) const {
    return py::make_tuple(ToArray(dtypes_.estimate, result.estimates),
                          ToArray(dtypes_.association, result.associations),
                          ToArray(dtypes_.head, result.heads));
  }

  // The parcel's `examine` gets the image and its blobs, and answers with a Found or None.
  bool Examine(Shot& shot) {
    const py::gil_scoped_acquire acquired;
    const py::object examine = parcels_.at(shot.ticket).attr("examine");
    const py::object found = examine(images_.at(shot.ticket).second, ToArrays(dtypes_, shot.found));
    if (!found.is_none()) Fill(shot, found, dtypes_);
    return !found.is_none();
  }

  Dtypes dtypes_;
  std::vector<GuardedDetector*> detectors_;
  std::map<int64_t, py::object> parcels_;
  std::map<int64_t, std::pair<ShotPtr, Image>> images_;
  int64_t tickets_ = 0;

 public:
  Loop loop;
};

}  // namespace

void BindLoop(py::module_& module) {
  py::enum_<Fate>(module, "Fate")
      .value("FRAMED", Fate::kFramed)
      .value("ALONE", Fate::kAlone)
      .value("LATE", Fate::kLate)
      .value("AMENDED", Fate::kAmended)
      .value("SKIPPED", Fate::kSkipped)
      .value("FAILED", Fate::kFailed);
  py::class_<Attendance>(module, "Attendance")
      .def_readonly("used", &Attendance::used)
      .def_readonly("late", &Attendance::late)
      .def_readonly("missing", &Attendance::missing)
      .def_readonly("present", &Attendance::present)
      .def_readonly("absences", &Attendance::absences)
      .def_readonly("changed_at_frame", &Attendance::changed_at_frame);
  py::class_<PythonLoop>(module, "Loop")
      .def(py::init([](const std::vector<GuardedDetector*>& detectors, GuardedTracker* tracker,
                       const std::vector<std::string>& names, double period_s,
                       std::optional<double> max_wait_s, bool patient, bool live) {
             const BundlerSettings bundler{period_s, max_wait_s.value_or(0), patient};
             return std::make_unique<PythonLoop>(
                 LoopSettings{names, bundler, max_wait_s.has_value(), live}, detectors, tracker);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), "detectors"_a, "tracker"_a, "names"_a,
           "period_s"_a, "max_wait_s"_a, "patient"_a, "live"_a)
      .def("put", &PythonLoop::Put)
      .def("take", &PythonLoop::Take)
      .def("put_frame", &PythonLoop::PutFrame)
      .def("take_frames", &PythonLoop::TakeFrames)
      .def(
          "serve", [](PythonLoop& own) { own.loop.Serve(); }, Released())
      .def("stop", [](PythonLoop& own) { own.loop.Stop(); })
      .def(
          "advance", [](PythonLoop& own, double now) { own.loop.Advance(now); }, Released())
      .def(
          "flush", [](PythonLoop& own) { own.loop.Flush(); }, Released())
      .def("connect", [](PythonLoop& own, int socket, int turn) { own.loop.Connect(socket, turn); })
      .def(
          "wait", [](PythonLoop& own, double timeout_s) { return own.loop.Await(timeout_s); },
          Released())
      .def("attendance", [](PythonLoop& own) { return own.loop.attendance(); });
}

}  // namespace flydra
