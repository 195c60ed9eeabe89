// Every CUDA kernel. NVRTC compiles this file for a card, and the tests compile it for the host.
//
// So it includes no header, and uses no texture unit, shared memory or atomic: each thread writes
// its own element from plain arrays. cuda/kernels.py lays out the structs that are passed by value.

struct Float3 {
  float x, y, z;
};

struct alignas(16) Float4 {
  float x, y, z, w;
};

template <typename Level>
struct alignas(4 * sizeof(Level)) Texel {
  Level r, g, b, a;
};
using Texel8 = Texel<unsigned char>;
using Texel16 = Texel<unsigned short>;

__device__ inline Float3 operator+(Float3 a, Float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Float3 operator-(Float3 a, Float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Float3 operator*(float k, Float3 a) { return {k * a.x, k * a.y, k * a.z}; }
__device__ inline Float3 Mix(Float3 a, Float3 b, float share) { return a + share * (b - a); }

/// Gives `low` for a NaN, so that an index made from it stays inside its array.
__device__ inline float Clamp(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

__device__ inline int ThreadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The warp. Its twins are the fragment shader in native/warp.cpp, and native/soft_warp.cpp.

struct Cube {
  int width, height;  // of the texture that holds the faces' parts
  int deep;           // 16 bits a channel in place of 8
  float half_px;
  float centres_px[6][2];  // +x, -x, +y, -y, +z, -z
  Float3 eye_m;
};

struct Response {
  Float3 exponent;
  int table_rows;
  int red_max;
};

template <typename Level>
__device__ inline Float3 Filter(const Texel<Level>* texels, int width, int height, float x_px,
                                float y_px) {
  const float x = Clamp(x_px - 0.5f, 0, width - 1), y = Clamp(y_px - 0.5f, 0, height - 1);
  const int left = int(x), low = int(y);
  const int right = left + (left < width - 1), high = low + (low < height - 1);
  const auto at = [=](int column, int row) {
    const Texel<Level> texel = texels[row * width + column];
    return Float3{float(texel.r), float(texel.g), float(texel.b)};
  };
  const Float3 levels = Mix(Mix(at(left, low), at(right, low), x - left),
                            Mix(at(left, high), at(right, high), x - left), y - low);
  return 1.0f / Level(-1) * levels;
}

__device__ inline Float3 Look(const void* texels, const Cube& cube, Float3 d) {
  const bool on_z = fabsf(d.z) > fmaxf(fabsf(d.x), fabsf(d.y)), on_y = fabsf(d.y) > fabsf(d.x);
  const float depth = on_z ? d.z : on_y ? d.y : d.x;
  const float right = on_z ? -d.x : on_y ? d.x : -d.y, up = on_z ? d.y : d.z;
  // Fixed indices, or each thread would first copy the struct to slow memory of its own.
  const auto& c = cube.centres_px;
  const auto centre = [&](int xy) {
    return depth > 0 ? (on_z   ? +c[4][xy]
                        : on_y ? +c[2][xy]
                               : +c[0][xy])
                     : (on_z   ? +c[5][xy]
                        : on_y ? +c[3][xy]
                               : +c[1][xy]);
  };
  const float scale = cube.half_px / depth;
  const float x_px = centre(0) + right * scale, y_px = centre(1) + up * fabsf(scale);
  if (cube.deep) return Filter((const Texel16*)texels, cube.width, cube.height, x_px, y_px);
  return Filter((const Texel8*)texels, cube.width, cube.height, x_px, y_px);
}

/// As walls.py lays them out. Each has a row for its plane, and then one for each slab.
struct Walls {
  int count, slabs;
};

__device__ inline float Dot3(Float3 a, Float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float Beyond(Float4 plane, Float3 at) {
  return Dot3({plane.x, plane.y, plane.z}, at) - plane.w;
}

/// The twin of Wall::Cross. It gives a direction, 1 long along the normal, and its tangent.
__device__ inline Float4 Cross(const Float4* wall, int slabs, float eye_m, Float3 d) {
  const Float3 normal = {wall->x, wall->y, wall->z};
  const Float4* slab = wall + 1;
  const float depth_m = Dot3(d, normal);
  const Float3 across = d - depth_m * normal;
  const float reach_m2 = Dot3(across, across);
  const auto end = [&](int i) { return i < 0 ? 0 : Clamp(slab[i].x - eye_m, 0, depth_m); };
  const bool stuck = depth_m - end(slabs - 2) < slab->w && end(slabs - 2) > end(slabs - 3);
  const auto deep = [&](int i) {
    return !stuck || i < slabs - 2 ? end(i) - end(i - 1)
           : i == slabs - 2        ? depth_m - end(i - 1)
                                   : 0;
  };
  float thinnest = 1e9f, rate = 0;
  for (int i = 0; i < slabs; ++i) thinnest = deep(i) > 0 ? fminf(thinnest, slab[i].y) : thinnest;
  const auto ratio = [&](int i) { return fminf(thinnest / slab[i].y, 1); };
  const auto root = [&](int i) {
    return 1 / sqrtf(1 + (1 - ratio(i) * ratio(i)) * rate * rate * reach_m2);
  };
  for (int turn = 0; turn < 40; ++turn) {
    float sum_m = 0, slope_m = 0;
    for (int i = 0; i < slabs; ++i) {
      const float own = root(i), share_m = deep(i) * ratio(i) * own;
      sum_m += share_m;
      slope_m += share_m * own * own;
    }
    const float step = (1 - rate * sum_m) / slope_m;
    rate += step;
    if (!(step > 1e-3f * rate)) break;
  }
  const float spread = rate * ratio(0) * root(0);
  const Float3 way = normal + spread * across;
  return {way.x, way.y, way.z, spread * sqrtf(reach_m2)};
}

/// From the way to a point, the direction in which the eye sees it.
__device__ inline Float3 Bent(Walls walls, const Float4* rows, Float3 eye_m, Float3 d) {
  const auto wall = [&](int place) { return rows + place * (walls.slabs + 1); };
  Float3 best = d;
  float least = 1e30f;
  for (int place = 0; place < walls.count; ++place) {
    const float own_m = Beyond(*wall(place), eye_m);
    if (!(Beyond(*wall(place), eye_m + d) > fmaxf(own_m, 0) + rows[1].z)) continue;
    const Float4 found = Cross(wall(place), walls.slabs, own_m, d);
    const Float3 way = {found.x, found.y, found.z}, face_m = eye_m + fmaxf(-own_m, 0) * way;
    float miss_m = 0;
    for (int other = 0; other < walls.count; ++other) {
      if (other != place) miss_m = fmaxf(miss_m, Beyond(*wall(other), face_m));
    }
    if (const float cost = found.w + 1e5f * miss_m; cost < least) {
      least = cost;
      best = way;
    }
  }
  return best;
}

/// `column` is one channel of a table with three.
__device__ inline unsigned char Drive(float light, float exponent, const float* column, int rows) {
  float drive = Clamp(exponent == 1 ? light : powf(light, exponent), 0, 1);
  if (rows) {
    const float entry = drive * (rows - 1);
    const int below = int(entry), above = below + (below < rows - 1);
    drive = column[3 * below] + (entry - below) * (column[3 * above] - column[3 * below]);
  }
  return (unsigned char)(255 * Clamp(drive, 0, 1) + 0.5f);
}

/// `points` are x, y, z on the screen and a weight, which is negative off it. `streaks` may be
/// null. Their w is the lift.
extern "C" __global__ void Warp(int pixels, Texel8* __restrict__ frame,
                                const void* __restrict__ texels, Cube cube,
                                const Float4* __restrict__ points,
                                const Float4* __restrict__ streaks, Response response,
                                const float* __restrict__ table, Walls walls,
                                const Float4* __restrict__ wall_rows) {
  const int i = ThreadIndex();
  if (i >= pixels) return;
  const Float4 point = points[i];
  Texel8 drive = {0, 0, 0, 255};
  if (point.w >= 0) {
    const Float3 d = Float3{point.x, point.y, point.z} - cube.eye_m;
    const Float4 streak = streaks ? streaks[i] : Float4{};
    const int taps = streak.x != 0 || streak.y != 0 || streak.z != 0 ? 4 : 1;
    Float3 light = {};
    for (int tap = 0; tap < taps; ++tap) {
      const float along = 0.25f * tap - 0.375f;
      const Float3 offset = d + along * Float3{streak.x, streak.y, streak.z};
      light = light + Look(texels, cube, Bent(walls, wall_rows, cube.eye_m, offset));
    }
    light = (taps == 1 ? point.w : 0.25f * point.w) * light + Float3{streak.w, streak.w, streak.w};
    const int rows = response.table_rows;
    drive.r = response.red_max ? 255 : Drive(light.x, response.exponent.x, table, rows);
    drive.g = response.red_max ? 0 : Drive(light.y, response.exponent.y, table + 1, rows);
    drive.b = Drive(light.z, response.exponent.z, table + 2, rows);
  }
  frame[i] = drive;
}

// Particles. Their twins are the `rows` methods in freemovr/scene/crowds.py.

struct Dot {
  Float4 place;  // w is the radius in metres, or the tangent of its angle
  Float4 colour;
};

__device__ inline float Radius(float diameter, int angular) {
  return angular ? tanf(diameter * (3.14159265358979f / 360)) : diameter / 2;
}

/// A step is the floats from one dot's value to the next: 0 where all share one.
struct DotColumns {
  int angular;
  int diameter_step;
  int colour_step, colour_channels;  // 1, 3 or 4 channels
};

extern "C" __global__ void PlaceDots(int count, Dot* __restrict__ dots,
                                     const Float3* __restrict__ positions_m,
                                     const float* __restrict__ diameters,
                                     const float* __restrict__ colours, DotColumns columns) {
  const int i = ThreadIndex();
  if (i >= count) return;
  const Float3 at = positions_m[i];
  const float* own = colours + i * columns.colour_step;
  const int channels = columns.colour_channels, next = channels > 1;
  dots[i] = {{at.x, at.y, at.z, Radius(diameters[i * columns.diameter_step], columns.angular)},
             {own[0], own[next], own[2 * next], channels == 4 ? own[3] : 1}};
}

struct Field {
  Float3 phase;  // of the ball's centre in the cube that tiles space, from 0 to 1
  float side_m;
  float shell;  // the outer share of the ball's radius, where dots shrink away
  float diameter;
  int angular;
};

/// A dot outside the ball keeps its row, with no size, so that the order of drawing never changes.
extern "C" __global__ void PlaceEndlessDots(int count, Dot* __restrict__ dots,
                                            const Float3* __restrict__ places, Field field) {
  const int i = ThreadIndex();
  if (i >= count) return;
  Float3 offset = places[i] - field.phase;
  offset = offset - Float3{rintf(offset.x), rintf(offset.y), rintf(offset.z)};
  const float reach = 2 * sqrtf(offset.x * offset.x + offset.y * offset.y + offset.z * offset.z);
  const float size = Clamp((1 - reach) / field.shell, 0, 1);
  const Float3 at = field.side_m * offset;
  dots[i] = {{at.x, at.y, at.z, Radius(field.diameter * size, field.angular)}, {1, 1, 1, 1}};
}
