// What a step usually costs, whatever the computer did during a few of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace flydra {

class Cost {
 public:
  /// It follows a lasting rise within three steps, and counts slow steps that keep recurring.
  double usual_s() const { return usual_s_; }

  void Add(double took_s) {
    latest_s_[count_++ % kRemembered] = took_s;
    const size_t known = std::min(count_, kRemembered);
    if (known < 3) return;
    double sum_s = 0, worst_s = 0, second_s = 0, lately_s = took_s;
    for (size_t back = 1; back <= known; ++back) {
      const double each_s = latest_s_[(count_ - back) % kRemembered];
      sum_s += each_s;
      second_s = std::max(second_s, std::min(worst_s, each_s));
      worst_s = std::max(worst_s, each_s);
      if (back <= 3) lately_s = std::min(lately_s, each_s);
    }
    usual_s_ = std::max(lately_s, (sum_s - worst_s - second_s) / (known - 2));
  }

 private:
  static constexpr size_t kRemembered = 128;

  std::array<double, kRemembered> latest_s_ = {};
  size_t count_ = 0;
  double usual_s_ = 0;
};

}  // namespace flydra
