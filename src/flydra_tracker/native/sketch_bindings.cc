#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "arrays.h"
#include "film.h"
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

void BindFilm(py::module_& module) {
  py::class_<Viewpoint>(module, "Viewpoint")
      .def(py::init<Camera, Vector3, double, double>(), "camera"_a, "axis"_a, "focal_px"_a,
           "fold_px"_a);
  py::class_<Film>(module, "Film")
      .def(py::init([](const Image& floor, const std::optional<Array<float>>& clear_to_m,
                       double blur_px, double exposure_s) {
             if (floor.ndim() != 2 || (clear_to_m && clear_to_m->size() != floor.size()))
               throw py::value_error("the distances are not of the image's size");
             std::vector<float> clear;
             if (clear_to_m) clear.assign(clear_to_m->data(), clear_to_m->data() + floor.size());
             return Film(floor.shape(1), floor.shape(0),
                         {floor.data(), floor.data() + floor.size()}, clear, blur_px, exposure_s);
           }),
           "floor"_a, "clear_to_m"_a, "blur_px"_a, "exposure_s"_a)
      .def("paint",
           [](Film& film, const Viewpoint& viewpoint, const Array<double>& ellipsoids_m,
              std::vector<Link> links, double soft_m, double level, double strength,
              const std::array<double, 3>& velocity_m_per_s, int wall, std::vector<bool> shown) {
             if (size_t(ellipsoids_m.size()) != 12 * shown.size())
               throw py::value_error("say of each ellipsoid whether it is shown");
             for (const auto& [opacity, start, stop] : links) {
               if (start >= stop || stop > shown.size())
                 throw py::value_error("a link names an ellipsoid that is absent");
             }
             film.Paint(viewpoint, {ellipsoids_m.data(), std::move(shown), std::move(links), soft_m,
                                    level, strength, Vector3(velocity_m_per_s.data()), wall});
           })
      .def("shine",
           [](Film& film, int left, int top, const Array<double>& spot, double levels) {
             if (std::min(left, top) < 0 || left + spot.shape(1) > film.width() ||
                 top + spot.shape(0) > film.height())
               throw py::value_error("the spot is not inside the picture");
             film.Shine(left, top, spot.shape(1), spot.shape(0), spot.data(), levels);
           })
      .def("keep", &Film::Keep)
      .def("develop", [](Film& film, const Array<int8_t>& noise) {
        Image image({film.height(), film.width()});
        if (noise.size() < image.size()) throw py::value_error("there is too little noise");
        film.Develop(noise.data(), image.mutable_data());
        return image;
      });
}

}  // namespace flydra
