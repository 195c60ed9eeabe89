#include "csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace flydra {
namespace {

constexpr size_t kCellBytes = 32;

// The shortest text that reads back exactly, laid out as Python's repr does.
char* WriteFloat(char* out, double value) {
  if (std::isnan(value)) return std::copy_n("NaN", 3, out);
  const double size = std::abs(value);
  if (size >= 1e16 || (size < 1e-4 && size > 0)) {
    return std::to_chars(out, out + kCellBytes, value, std::chars_format::scientific).ptr;
  }
  out = std::to_chars(out, out + kCellBytes, value, std::chars_format::fixed).ptr;
  return value == std::trunc(value) ? std::copy_n(".0", 2, out) : out;
}

}  // namespace

std::string FormatCsv(const double* values, size_t rows, const std::vector<bool>& whole) {
  std::string text(rows * whole.size() * kCellBytes, '\0');
  char* out = text.data();
  std::vector<std::string_view> above(whole.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < whole.size(); ++column) {
      const double value = *values;
      char* const start = out;
      // Stamps and levels often repeat from row to row.
      if (row && std::memcmp(values, values - whole.size(), sizeof value) == 0) {
        out = std::copy(above[column].begin(), above[column].end(), out);
      } else if (whole[column] && std::abs(value) < 9e18) {
        out = std::to_chars(out, out + kCellBytes, static_cast<int64_t>(value)).ptr;
      } else {
        out = WriteFloat(out, value);
      }
      above[column] = {start, static_cast<size_t>(out - start)}, ++values;
      *out++ = column + 1 < whole.size() ? ',' : '\n';
    }
  }
  text.resize(out - text.data());
  return text;
}

}  // namespace flydra
