#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "arrays.h"
#include "sketch.h"

namespace flydra {

using namespace pybind11::literals;

void BindSketcher(py::module_& module) {
  using Values = std::vector<double>;
  py::class_<Physique>(module, "Physique")
      .def(py::init<double, double, Vector3, Values, Values, Values>(), "length_m"_a, "speck_px"_a,
           "speck_radii_m"_a, "half_widths_m"_a, "half_heights_m"_a, "opacities"_a);
  py::class_<Vantage>(module, "Vantage")
      .def(py::init([](const Camera& camera, const Vector3& centre_m, double focal_px,
                       double fold_px, int width, int height,
                       const std::optional<Array<float>>& clear_to_m, double floor_level,
                       double animal_level, double threshold, int min_area_px, int max_area_px,
                       int max_points, const std::optional<BodyTraits>& traits) {
             std::vector<float> clear;
             if (clear_to_m) {
               if (clear_to_m->size() != py::ssize_t{width} * height)
                 throw py::value_error("the distances are not of the image's size");
               clear.assign(clear_to_m->data(), clear_to_m->data() + clear_to_m->size());
             }
             return Vantage{camera,      centre_m,    focal_px,    fold_px,      width,
                            height,      clear,       floor_level, animal_level, threshold,
                            min_area_px, max_area_px, max_points,  traits};
           }),
           "camera"_a, "centre_m"_a, "focal_px"_a, "fold_px"_a, "width"_a, "height"_a,
           "clear_to_m"_a, "floor_level"_a, "animal_level"_a, "threshold"_a, "min_area_px"_a,
           "max_area_px"_a, "max_points"_a, "traits"_a);
  py::class_<Sketcher>(module, "Sketcher")
      .def(py::init([](const Physique& physique, const std::vector<Vantage>& vantages,
                       double blur_px, double noise_levels, double exposure_s, uint64_t seed) {
             const size_t count = physique.opacities.size();
             if (count < 4 || physique.half_widths_m.size() != count ||
                 physique.half_heights_m.size() != count) {
               throw py::value_error("a physique needs four slices or more, each in full");
             }
             return Sketcher(physique, {blur_px, noise_levels, exposure_s}, vantages, seed);
           }),
           "physique"_a, "vantages"_a, "blur_px"_a, "noise_levels"_a, "exposure_s"_a, "seed"_a)
      .def("sketch", [dtypes = Dtypes()](Sketcher& sketcher,
                                         const std::vector<std::array<double, 10>>& bodies,
                                         const std::vector<Array<std::complex<double>>>& spines_m,
                                         const std::vector<bool>& exposed) {
        std::vector<Sitter> sitters;
        for (size_t i = 0; i < bodies.size(); ++i) {
          if (static_cast<size_t>(spines_m.at(i).size()) != sketcher.slices())
            throw py::value_error("a spine needs a place for each slice");
          const double* row = bodies[i].data();
          sitters.push_back({Vector3(row), Vector3(row + 7),
                             Eigen::Quaterniond(row + 3).toRotationMatrix(), spines_m[i].data()});
        }
        Findings found;
        std::vector<int> counts;
        for (size_t camera = 0; camera < sketcher.cameras(); ++camera) {
          counts.push_back(exposed.at(camera) ? sketcher.Sketch(camera, sitters, found) : -1);
        }
        return py::make_tuple(counts, ToArray(dtypes.point, found.points),
                              ToArray(dtypes.shape, found.shapes));
      });
}

}  // namespace flydra
