// Between NumPy's arrays and rows in C++.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstring>

#include "detector.h"
#include "tracker.h"

namespace flydra {

namespace py = pybind11;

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
inline PointSpan SpanOf(const py::handle& points, const py::handle& shapes, const Dtypes& dtypes,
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

inline const uint8_t* PixelsOf(const Image& image, const Detector& detector) {
  if (image.size() != py::ssize_t{detector.width()} * detector.height()) {
    throw py::value_error("the image is not of the detector's size");
  }
  return image.data();
}

/// Points, shapes and outlines.
inline py::tuple ToArrays(const Dtypes& dtypes, const Findings& found) {
  py::object shapes = py::none(), outlines = py::none();
  if (!found.shapes.empty()) shapes = ToArray(dtypes.shape, found.shapes);
  if (!found.outlines.empty()) {
    outlines = py::array_t<float>({static_cast<int>(found.outlines.size()), kOutlineCorners, 2},
                                  found.outlines[0].corners[0]);
  }
  return py::make_tuple(ToArray(dtypes.point, found.points), shapes, outlines);
}

void BindLoop(py::module_& module);
void BindSketcher(py::module_& module);
void BindFilm(py::module_& module);

}  // namespace flydra
