#include "runs.h"

namespace flydra {

int Runs::Root(int run) {
  while (runs_[run].parent != run) run = runs_[run].parent = runs_[runs_[run].parent].parent;
  return run;
}

void Runs::Join(std::vector<Patch>& patches) {
  const int count = runs_.size();
  for (int i = 0, above = 0; i < count; ++i) {
    const Run& run = runs_[i];
    while (runs_[above].y < run.y - 1 || (runs_[above].y < run.y && runs_[above].x1 < run.x0)) {
      ++above;
    }
    for (int j = above; runs_[j].y < run.y && runs_[j].x0 <= run.x1; ++j) {
      if (runs_[j].sign == run.sign) runs_[Root(i)].parent = Root(j);
    }
  }
  patches.clear();
  patch_of_root_.assign(count, -1);
  for (int i = 0; i < count; ++i) {
    Run& run = runs_[i];
    const Box box{run.x0, run.y, run.x1, run.y + 1};
    int& index = patch_of_root_[Root(i)];
    if (index < 0) {
      index = patches.size();
      patches.push_back({box, -1, run.sign, 0});
    }
    Patch& patch = patches[index];
    patch.box = patch.box.With(box);
    run.next = patch.first_run;
    patch.first_run = i;
    patch.area += run.x1 - run.x0;
  }
}

}  // namespace flydra
