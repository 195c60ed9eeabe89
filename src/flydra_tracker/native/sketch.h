// The blobs that a detector would find, worked out from the bodies with no image between.
#pragma once

#include <complex>
#include <random>

#include "camera.h"
#include "detector.h"
#include "rows.h"

namespace flydra {

/// A kind of animal, as evenly spaced slices from its snout to the end of its trunk.
struct Physique {
  double length_m;
  double speck_px;  // shorter than this in an image, it is one ellipsoid with these radii:
  Vector3 speck_radii_m;
  std::vector<double> half_widths_m, half_heights_m, opacities;
};

struct Optics {
  double blur_px, noise_levels, exposure_s;
};

/// A camera, with what its detector is set to.
struct Vantage {
  Camera camera;
  Vector3 centre_m;
  double focal_px;
  double fold_px;  // beyond this from the middle, the lens's polynomial means nothing
  int width, height;
  std::vector<float> clear_to_m;  // how far each pixel sees; empty if nothing is in the way
  double floor_level, animal_level, threshold;
  int min_area_px, max_area_px, max_points;
  std::optional<BodyTraits> traits;  // none if it finds no shapes
};

struct Sitter {
  Vector3 position_m, velocity_m_per_s;
  Matrix3 rotation;
  const std::complex<double>* spine_m;  // each slice's place in the body's frame, as x + iy
};

class Sketcher {
 public:
  Sketcher(Physique physique, const Optics& optics, std::vector<Vantage> vantages, uint64_t seed);

  size_t cameras() const { return vantages_.size(); }
  size_t slices() const { return physique_.opacities.size(); }
  /// Appends one image's points, strongest first, and a shape for each. Returns their number.
  int Sketch(size_t camera, const std::vector<Sitter>& sitters, Findings& found);

 private:
  /// An ellipsoid in raw pixels.
  struct Spot {
    Vector2 centre;
    Matrix2 spread;  // the squares of its semi-axes
    Matrix23 jacobian;
    bool seen;
    double opacity = 1;
  };
  struct Blot {
    Vector2 centre;
    Matrix2 moments;
    double area, ink;  // ink is area times opacity
    bool speck;
    Shape shape;
  };

  std::optional<Spot> Look(const Vantage& vantage, const Vector3& centre_m,
                           const Matrix3& axes_m) const;
  std::optional<Blot> Speck(const Vantage& vantage, const Sitter& sitter) const;
  std::optional<Blot> Trunk(const Vantage& vantage, const Sitter& sitter);
  void KeepCore(const Vector2& across, double core);
  Shape Ends(double eye_widths, double half_width);
  Matrix2 Blur(const Spot& spot, const Sitter& sitter) const;
  void Merge();
  std::optional<Point> Measure(const Vantage& vantage, const Blot& blot);
  double Noise(double deviation) { return deviation * normal_(random_); }

  Physique physique_;
  Optics optics_;
  std::vector<Vantage> vantages_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::vector<Path> paths_;
  Path path_;  // by which the sitter is being drawn
  std::vector<Spot> spots_;
  std::vector<Blot> blots_;
};

}  // namespace flydra
