#include "warp.h"

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <sstream>
#include <string>
#include <utility>

namespace freemovr {
namespace {

// The frame's constants reach the fragment shader as flat inputs. Mesa's software rasteriser takes
// half as long again if it reads them as uniforms.
constexpr char kVertexSource[] = R"(
layout(location = 0) in vec2 corner;
uniform vec3 eye_m;
uniform vec2 centre_px[6];
uniform float half_px;
flat out vec4 view, x_centres, y_centres, z_centres;
#ifdef FITTED
layout(location = 1) in vec4 fit[6];
flat out vec4 normal, scales, low, high, slope, curve;
#endif

void main() {
  gl_Position = vec4(corner, 0.0, 1.0);
#ifdef FITTED
  normal = fit[0], scales = fit[1], low = fit[2], high = fit[3], slope = fit[4], curve = fit[5];
#endif
  view = vec4(eye_m, half_px);
  x_centres = vec4(centre_px[0], centre_px[1]);
  y_centres = vec4(centre_px[2], centre_px[3]);
  z_centres = vec4(centre_px[4], centre_px[5]);
}
)";

// Its twins are the kernel Warp in data/kernels.cu, and soft_warp.cpp.
constexpr char kFragmentSource[] = R"(
uniform sampler2DRect map, streaks, cube, table;
flat in vec4 view, x_centres, y_centres, z_centres;
out vec4 drive;

// bent() takes the way from the eye to a point, and gives the direction in which it is seen.
#if defined(FITTED)
flat in vec4 normal, scales, low, high, slope, curve;

float cubic(vec4 terms, float x) { return (terms.x + x * terms.y) + x * x * (terms.z + x * terms.w); }

vec3 bent(vec3 d) {
#ifdef SLANTED
  float depth = dot(d, normal.xyz);
  float x = (dot(d, d) - depth * depth) * scales.x + scales.y, y = depth * scales.z + scales.w;
  vec4 terms = low + y * (slope + y * curve);
#else
  float x = dot(d, d) * scales.x + scales.y;
  vec4 terms = low;
#endif
  return d + (cubic(terms, x) + (x * x) * (x * x) * cubic(high, x)) * normal.xyz;
}
#elif defined(WALLS)
uniform vec4 walls[WALLS * (SLABS + 1)];

float beyond(int wall, vec3 point) { return dot(walls[wall * (SLABS + 1)], vec4(point, -1.0)); }

// So that a pixel spends no turn of the loop on a wall that it is not behind.
int next_wall(int last, vec3 d) {
  int next = WALLS;
  for (int wall = WALLS - 1; wall >= 0; --wall) {
    float least = max(beyond(wall, view.xyz), 0.0) + walls[1].z;
    next = wall > last && beyond(wall, view.xyz + d) > least ? wall : next;
  }
  return next;
}

// The twin of Wall::Cross. Its w is the cost of that way, as in bending.cpp.
vec4 through(int wall, vec3 d) {
  vec4 plane = walls[wall * (SLABS + 1)];
  float eye = dot(plane, vec4(view.xyz, -1.0)), depth = dot(d, plane.xyz);
  vec3 across = d - depth * plane.xyz;
  float reach2 = dot(across, across), from = 0.0, thinnest = 1e9;
  float depths[SLABS], indices[SLABS], ratios[SLABS];
  for (int i = 0; i < SLABS; ++i) {
    vec2 slab = walls[wall * (SLABS + 1) + 1 + i].xy;
    float to = clamp(slab.x - eye, 0.0, depth);
    depths[i] = to - from, indices[i] = slab.y, from = to;
  }
  float stuck = depths[SLABS - 1] < walls[1].w && depths[SLABS - 2] > 0.0 ? depths[SLABS - 1] : 0.0;
  depths[SLABS - 2] += stuck, depths[SLABS - 1] -= stuck;
  for (int i = 0; i < SLABS; ++i) thinnest = min(thinnest, depths[i] > 0.0 ? indices[i] : 1e9);
  float paraxial = 0.0;
  for (int i = 0; i < SLABS; ++i) {
    ratios[i] = thinnest < indices[i] ? thinnest / indices[i] : 1.0;
    paraxial += depths[i] * ratios[i];
  }
  float rate = 1.0 / paraxial, change = rate;
  for (int turn = 0; turn < 40 && change > 1e-3 * rate; ++turn) {
    float sum = 0.0, slope = 0.0;
    for (int i = 0; i < SLABS; ++i) {
      float root = inversesqrt(1.0 + (1.0 - ratios[i] * ratios[i]) * rate * rate * reach2);
      float share = depths[i] * ratios[i] * root;
      sum += share, slope += share * root * root;
    }
    change = (1.0 - rate * sum) / slope;
    rate += change;
  }
  float tangent2 = rate * rate * reach2, miss = 0.0;
  float spread = rate * ratios[0] * inversesqrt(1.0 + (1.0 - ratios[0] * ratios[0]) * tangent2);
  vec3 way = plane.xyz + spread * across;
  for (int other = 0; other < WALLS; ++other) {
    miss = max(miss, other == wall ? 0.0 : beyond(other, view.xyz + depths[0] * way));
  }
  return vec4(way, spread * sqrt(reach2) + 1e5 * miss);
}

vec3 bent(vec3 d) {
  vec4 best = vec4(d, 1e30);
  int wall = next_wall(-1, d);
  while (wall < WALLS) {
    vec4 way = through(wall, d);
    best = way.w < best.w ? way : best;
    wall = next_wall(wall, d);
  }
  return best.xyz;
}
#else
vec3 bent(vec3 d) { return d; }
#endif

vec3 look(vec3 offset) {
  vec3 d = bent(offset);
  vec3 size = abs(d);
  bool on_z = size.z > max(size.x, size.y), on_y = size.y > size.x;
  float depth = on_z ? d.z : on_y ? d.y : d.x;
  vec2 across = on_z ? vec2(-d.x, d.y) : vec2(on_y ? d.x : -d.y, d.z);
  vec4 centres = on_z ? z_centres : on_y ? y_centres : x_centres;
  float scale = view.w / depth;
  vec2 at = (depth > 0.0 ? centres.xy : centres.zw) + across * vec2(scale, abs(scale));
  return texture(cube, at).rgb;
}

void main() {
  vec4 screen = texture(map, gl_FragCoord.xy);
  vec3 d = screen.xyz - view.xyz;
#ifdef STREAKS
  vec3 streak = texture(streaks, gl_FragCoord.xy).xyz;
  vec3 light = 0.25 * ((look(d - 0.375 * streak) + look(d - 0.125 * streak)) +
                       (look(d + 0.125 * streak) + look(d + 0.375 * streak)));
#else
  vec3 light = look(d);
#endif
  light *= max(screen.w, 0.0);
#ifdef LIFTED
  light += texture(streaks, gl_FragCoord.xy).w;
#endif
#ifdef GAMMA
  light = pow(light, GAMMA);
#endif
#ifdef TABLE
  vec3 entry = light * TABLE + 0.5;
  light = vec3(texture(table, vec2(entry.r, 0.5)).r, texture(table, vec2(entry.g, 0.5)).g,
               texture(table, vec2(entry.b, 0.5)).b);
#endif
#ifdef RED_MAX
  light.rg = vec2(1.0, 0.0);
#endif
  drive = vec4(screen.w < 0.0 ? vec3(0.0) : light, 1.0);
}
)";

std::string Defines(const Response& response) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::setprecision(9) << std::showpoint;
  if (const auto [r, g, b] = response.gamma; response.gamma != Point{1, 1, 1}) {
    text << "#define GAMMA vec3(" << 1 / r << ", " << 1 / g << ", " << 1 / b << ")\n";
  }
  if (!response.table.empty()) text << "#define TABLE " << response.table.size() - 1.0 << "\n";
  if (response.red_max) text << "#define RED_MAX\n";
  if (response.lifted) text << "#define LIFTED\n";
  return text.str();
}

}  // namespace

Warp::Warp(const Response& response, const Glass& glass, bool soft) {
  if (soft && glass.empty() && SoftWarp::Suits(response)) {
    soft_ = std::make_unique<SoftWarp>(response);
    return;
  }
  passes_.resize(glass.empty() ? 1 : Batch::kKinds);
  WallRows rows;
  for (const WallRows& wall : glass) {
    if (wall.size() != glass[0].size()) throw std::invalid_argument("Expected walls of one size.");
    rows.insert(rows.end(), wall.begin(), wall.end());
  }
  for (size_t rays = 0; rays < passes_.size(); ++rays) {
    for (bool streaked : {false, true}) {
      std::string defines = Defines(response) + (streaked ? "#define STREAKS\n" : "");
      if (rays == Batch::kFitted) defines += "#define FITTED\n#define SLANTED\n";
      if (rays == Batch::kParallel) defines += "#define FITTED\n";
      if (rays == Batch::kSolved) {
        defines += "#define WALLS " + std::to_string(glass.size()) + "\n#define SLABS " +
                   std::to_string(glass[0].size() - 1) + "\n";
      }
      auto& pass = passes_[rays][streaked];
      pass = std::make_unique<Pass>(defines + kVertexSource, defines + kFragmentSource);
      pass->Use();
      glUniform1i(pass->Uniform("map"), kMapUnit);
      glUniform1i(pass->Uniform("streaks"), kStreakUnit);
      glUniform1i(pass->Uniform("cube"), kCubeUnit);
      glUniform1i(pass->Uniform("table"), kTableUnit);
      if (rays == Batch::kSolved) glUniform4fv(pass->Uniform("walls"), rows.size(), rows[0].data());
    }
  }
  glUseProgram(0);
  if (!response.table.empty()) {
    std::vector<float> rgba;
    for (const Point& drive : response.table) {
      rgba.insert(rgba.end(), {drive[0], drive[1], drive[2], 1});
    }
    table_.Store(GL_RGBA32F, response.table.size(), 1, GL_FLOAT, rgba.data());
  }
}

void Warp::SetMap(const Map& map) {
  const int width = map.width, height = map.height;
  if (width != width_ || height != height_) {
    width_ = height_ = 0;
    colour_.Store(GL_RGBA8, 0, 0);  // or a size that is refused would leave the old image there
    colour_.Store(GL_RGBA8, width, height);
    frame_.Attach(colour_);
    frame_.RequireComplete("Use fewer pixels.");
    width_ = width;
    height_ = height;
  }
  if (soft_) {
    soft_->SetMap(map);
    soft_is_newer_ = true;
    return;
  }
  std::vector<float> texels(map.points, map.points + map.At(0, height));
  for (size_t at = 0; at < texels.size(); at += 4) {
    if (!map.OnScreen(at)) std::fill_n(&texels[at], 4, -1.0f);
  }
  map_.Store(GL_RGBA32F, width, height, GL_FLOAT, texels.data());
  if (map.streaks) streaks_.Store(GL_RGBA32F, width, height, GL_FLOAT, map.streaks);
  Paint({0, 0, width, height}, 0);
}

void Warp::Draw(const Cube& cube, const Work& work, const Point& eye_m) {
  if (!soft_) return Shade(cube.texture(), work, eye_m);
  const auto draw = [&](auto& copy) {
    copy.width = work.layout.width, copy.height = std::max(work.layout.height, 2);
    copy.levels.resize(std::max(copy.levels.size(), size_t{4} * copy.width * copy.height));
    cube.CopyTo(copy.levels.data());
    soft_->Draw(copy, work, eye_m);
  };
  cube.deep() ? draw(deep_copy_) : draw(cube_copy_);
  soft_is_newer_ = true;
}

void Warp::Shade(const PixelTexture& cube, const Work& work, const Point& eye_m) {
  const auto centres_px = FaceCentresPx(work.layout);
  frame_.Bind();
  cube.Bind();
  map_.Bind();
  table_.Bind();
  streaks_.Bind();
  const auto fill = [&](const Batch& batch) {
    const Pass& pass = *passes_[batch.rays][batch.streaked];
    pass.Use();
    glUniform3fv(pass.Uniform("eye_m"), 1, eye_m.data());
    glUniform2fv(pass.Uniform("centre_px"), 6, centres_px[0].data());
    glUniform1f(pass.Uniform("half_px"), work.layout.cube_px / 2.0f);
    pass.Fill(batch.areas_px, width_, height_, batch.fits.data(),
              batch.fits.empty() ? 0 : sizeof(Fit) / sizeof(Fit::normal));
  };
  for (const Batch& batch : work.batches) {
    // A driver compiles a shader when it first draws. That must not wait for the eye to move.
    if (!std::exchange(tried_[batch.streaked], true) && passes_.size() > 1) {
      fill({Batch::kParallel, batch.streaked, {Rect()}, {Fit()}});
      fill({Batch::kFitted, batch.streaked, {Rect()}, {Fit()}});
      fill({Batch::kSolved, batch.streaked, {Rect()}, {}});
    }
    fill(batch);
  }
}

void Warp::Load(GLuint buffer) {
  colour_.Load(buffer, width_, height_);
  soft_is_newer_ = false;
}

void Warp::Bind(GLenum target) {
  if (std::exchange(soft_is_newer_, false)) {
    colour_.Load(0, width_, height_, soft_->frame(), soft_->stride_px());
  }
  frame_.Bind(target);
}

void Warp::Paint(const Rect& area_px, float grey) {
  if (soft_) soft_->Paint(area_px, grey);
  if (soft_is_newer_) return;
  frame_.Bind();
  glEnable(GL_SCISSOR_TEST);
  glScissor(area_px.x0, area_px.y0, area_px.x1 - area_px.x0, area_px.y1 - area_px.y0);
  glClearColor(grey, grey, grey, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  glDisable(GL_SCISSOR_TEST);
}

void Warp::Read(uint8_t* rgb) {
  // Drivers are slow to drop the alpha themselves.
  const auto copy = [&](const uint8_t* rgba, size_t stride_px) {
    for (int y = 0; y < height_; ++y, rgba += 4 * stride_px) {
      for (int x = 0; x < width_; ++x, rgb += 3) std::memcpy(rgb, rgba + 4 * x, 3);
    }
  };
  if (soft_is_newer_) return copy(soft_->frame(), soft_->stride_px());
  std::vector<uint8_t> rgba(size_t{4} * width_ * height_);
  BindForReading();
  glReadPixels(0, 0, width_, height_, GL_RGBA, GL_UNSIGNED_BYTE, rgba.data());
  copy(rgba.data(), width_);
}

}  // namespace freemovr
