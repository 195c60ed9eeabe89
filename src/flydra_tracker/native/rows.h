// The detector's findings as the rows that cross into Python.
#pragma once

#include "body.h"
#include "records.h"

namespace flydra {

struct Moments {
  double x, y, area, xx, xy, yy;
};

/// `grey` is that of one pixel in the blob, and `mean` and `variance` are its background's.
Point Summary(const Moments& moments, double grey, double mean, double variance);
Shape ShapeOf(const Body& body);
Outline OutlineOf(const Body& body);
Shape NoShape();
Outline NoOutline();

}  // namespace flydra
