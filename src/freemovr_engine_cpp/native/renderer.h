// Draws scenes into the cube, and warps the cube into numbered frames.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "context.h"
#include "cube_layout.h"
#include "glass.h"
#include "map.h"
#include "node.h"
#include "response.h"

namespace freemovr {

struct Quality {
  int cube_px;
  int samples;  // 0 without antialiasing
  bool deep;    // 16 bits a channel in the cube
  bool soft;    // the engine warps by itself where it can, and not by OpenGL
};

struct Viewpoint {
  /// world_from_cube.
  std::array<double, 3> position_m;
  std::array<double, 4> orientation_xyzw;
  /// The cube's centre, in the frame of the map's points.
  Point eye_on_map_m;
};

/// All that a warp outside OpenGL needs to know of a cube. With no pixel lit, its size is zero.
struct DrawnCube {
  int width, height;
  bool deep;
  float half_px;
  std::array<std::array<float, 2>, 6> centres_px;
  Point eye_m;

  size_t SizeBytes() const { return size_t(width) * height * (deep ? 8 : 4); }
};

struct Work;

/// Left, top, width and height in pixels, then a grey level from 0 to 1.
using Patch = std::tuple<int, int, int, int, float>;

class Renderer {
 public:
  Renderer(const std::optional<WindowOptions>& window, double near_m);
  ~Renderer();

  /// Makes or replaces frame number `frame`. Each has its own map and cube.
  void Configure(int frame, const Response& response, const Quality& quality, const Glass& glass);
  void SetMap(int frame, const Map& map);

  /// Throws with the driver's own words if it does not compile.
  void Compile(const Program& program);
  /// Uploads a node's meshes and textures, seen or not.
  void Upload(const Node& root);

  void Draw(int frame, const std::vector<const Node*>& roots, const Viewpoint& viewpoint,
            const Point& background, double elapsed_s);

  /// `Draw` in three steps, for a warp that works on OpenGL's buffers.
  DrawnCube DrawCube(int frame, const std::vector<const Node*>& roots, const Viewpoint& viewpoint,
                     const Point& background, double elapsed_s);
  void CopyCube(int frame, const DrawnCube& cube, unsigned buffer);
  void FillFrame(int frame, unsigned buffer);

  /// Gives OpenGL's name for it. It lasts until it is freed, or as long as the renderer.
  unsigned MakeBuffer(size_t size_bytes);
  void FreeBuffer(unsigned buffer);
  void ReadBuffer(unsigned buffer, size_t size_bytes, void* out);
  /// For another library that needs the context. `action` must not call this renderer.
  void WhileCurrent(const std::function<void()>& action);

  /// Draws over the finished frame, in pixels from its top left corner.
  void Overlay(int frame, const Node* root, const std::vector<Patch>& patches);
  /// Waits until all drawing is done.
  void Finish();
  /// Shows a frame in the window and waits for the swap. False once the user has closed it.
  bool Present(int frame);
  void Read(int frame, uint8_t* rgb);

  std::array<int, 2> FrameSize(int frame) const;
  std::array<int, 2> WindowSize() const { return context_->WindowSize(); }
  WindowState window_state() const { return context_->State(); }
  bool IsComposited() const { return context_->IsComposited(); }
  /// Of the last `Present`, if the driver told it.
  const std::optional<Flip>& flip() const { return flip_; }
  const std::string& device() const { return device_; }

 private:
  /// Empty if no pixel of the frame changes.
  std::optional<Work> DrawFaces(int frame, const std::vector<const Node*>& roots,
                                const Viewpoint& viewpoint, const Point& background,
                                double elapsed_s);

  struct Parts;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Parts> parts_;
  std::string device_;
  double near_m_;
  std::optional<Flip> flip_;
};

}  // namespace freemovr
