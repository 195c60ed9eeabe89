// Decides which blob in each camera belongs to which track.
#pragma once

#include "assignment.h"
#include "scene.h"

namespace flydra {

class Associator {
 public:
  explicit Associator(const TrackerSettings& settings) : settings_(settings) {}

  /// Fills in the views and evidence of predicted tracks, and marks the blobs that they use.
  void Associate(std::vector<Observer>& observers, std::vector<Track>& tracks);

 private:
  void ChooseWall(const Observer& observer, int camera, std::vector<Track>& tracks, int row);
  void AllowForImages(const Observer& observer, int camera, std::vector<Track>& tracks) const;
  bool Match(Observer& observer, int camera, std::vector<Track>& tracks, bool informed);
  void OfferBlobs(const Observer& observer, const View& view, int row, double handicap);
  void ShareBlob(Observer& observer, int camera, Track& track, std::vector<Track>& tracks) const;

  TrackerSettings settings_;
  Assignment assignment_;
  std::vector<std::vector<Echo>> echoes_;  // for each camera
  std::vector<Path> paths_;
};

}  // namespace flydra
