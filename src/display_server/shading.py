"""The GLSL that draws shapes and dots. A user's Shader is spliced into it."""

from functools import lru_cache

from freemovr import Shader
from freemovr.scene.materials import GLSL_TYPES
from freemovr_engine_cpp import engine

_HEADER = """#version 330 compatibility
{defines}
uniform mat4 osg_ViewMatrixInverse;
uniform float osg_SimulationTime;
#define elapsed_s osg_SimulationTime
{uniforms}
"""
_VARYINGS = """
{way} vec3 fvr_view_m, fvr_local_m, fvr_normal;
{way} vec2 fvr_uv;
{way} vec4 fvr_tint;
flat {way} vec4 fvr_values;
"""
_VERTEX_INPUTS = """
layout(location = 10) in vec3 fvr_at_m;
layout(location = 11) in vec4 fvr_turn;
layout(location = 12) in vec3 fvr_scale;
layout(location = 13) in vec4 fvr_own_colour;
layout(location = 14) in vec4 fvr_own_values;
vec2 uv;
vec4 values;
"""
_VERTEX_MAIN = """
vec3 fvr_turned(vec3 v) {
  return v + 2.0 * cross(fvr_turn.xyz, cross(fvr_turn.xyz, v) + fvr_turn.w * v);
}

void main() {
  uv = vec2(0.0);
  values = vec4(0.0);
  fvr_tint = vec4(1.0);
#ifdef FVR_UV
  uv = gl_MultiTexCoord0.xy;
#endif
#ifdef FVR_COLOURS
  fvr_tint = gl_Color;
#endif
#ifdef FVR_INSTANCES
  values = fvr_own_values;
  fvr_tint *= fvr_own_colour;
#endif
  fvr_uv = uv;
  fvr_values = values;
  fvr_local_m = gl_Vertex.xyz;
  vec3 fvr_point = gl_Vertex.xyz, fvr_outwards = gl_Normal;
#ifdef FVR_DISPLACE
  fvr_point = displace(fvr_point);
#endif
#ifdef FVR_INSTANCES
  fvr_point = fvr_at_m + fvr_turned(fvr_point * fvr_scale);
  fvr_outwards = fvr_turned(fvr_outwards / fvr_scale);
#endif
  fvr_normal = gl_NormalMatrix * fvr_outwards;
#ifdef FVR_BACKDROP
  fvr_view_m = mat3(gl_ModelViewMatrix) * fvr_point;
#else
  fvr_view_m = (gl_ModelViewMatrix * vec4(fvr_point, 1.0)).xyz;
#endif
  gl_Position = gl_ProjectionMatrix * vec4(fvr_view_m, 1.0);
}
"""
_FRAGMENT_INPUTS = """
uniform vec4 fvr_colour, fvr_mapping;
uniform sampler2D fvr_texture;
vec3 point_m, local_m, direction, normal, eye_m;
vec2 uv;
vec4 values;
"""
_FRAGMENT_MAIN = """
out vec4 fvr_result;

void main() {
  mat3 fvr_world_from_view = mat3(osg_ViewMatrixInverse);
  vec3 fvr_facing = faceforward(normalize(fvr_normal), fvr_view_m, fvr_normal);
  eye_m = osg_ViewMatrixInverse[3].xyz;
  point_m = eye_m + fvr_world_from_view * fvr_view_m;
  direction = normalize(fvr_world_from_view * fvr_view_m);
  normal = fvr_world_from_view * fvr_facing;
  local_m = fvr_local_m;
  values = fvr_values;
#ifdef FVR_PANORAMA
  local_m = normalize(local_m);
  uv = 0.5 + vec2(-0.5 * atan(local_m.y, local_m.x), asin(local_m.z)) / 3.14159265;
#else
  uv = fvr_uv;
#endif
  vec4 fvr_seen = fvr_colour;
#if defined(FVR_COLOURS) || defined(FVR_INSTANCES)
  fvr_seen *= fvr_tint;
#endif
#ifdef FVR_TEXTURE
  vec2 fvr_at = uv * fvr_mapping.xy + fvr_mapping.zw;
#ifdef FVR_PANORAMA
  // u jumps by 1 behind the eye, which must not pass for a steep slope.
  vec4 fvr_slopes = vec4(dFdx(uv), dFdy(uv));
  fvr_slopes = (fvr_slopes - round(fvr_slopes)) * fvr_mapping.xyxy;
  fvr_seen *= textureGrad(fvr_texture, fvr_at, fvr_slopes.xy, fvr_slopes.zw);
#else
  fvr_seen *= texture(fvr_texture, fvr_at);
#endif
#endif
#ifdef FVR_SHADE
  fvr_seen = shade(fvr_seen);
#endif
#if FVR_LIGHTS > 0
  vec3 fvr_light = gl_LightModel.ambient.rgb;
  for (int i = FVR_FIRST_LIGHT; i < FVR_FIRST_LIGHT + FVR_LIGHTS; ++i) {
    vec4 place = gl_LightSource[i].position;
    float share = dot(fvr_facing, normalize(place.xyz - place.w * fvr_view_m));
    fvr_light += gl_LightSource[i].diffuse.rgb * max(share, 0.0);
  }
  fvr_seen.rgb *= fvr_light;
#endif
#ifdef FVR_HOLES
  if (fvr_seen.a <= 0.0) discard;
#endif
  fvr_result = vec4(fvr_seen.rgb, fvr_seen.a * fvr_opacity);
}
"""

DOT_SOURCES = (
    """#version 330 compatibility
layout(location = 10) in vec2 corner;
layout(location = 11) in vec4 own_colour;
out vec2 offset;
flat out vec4 tint;
void main() {
  offset = corner;
  tint = own_colour;
  gl_Position = gl_ProjectionMatrix * gl_Vertex;
}
""",
    """#version 330 compatibility
uniform vec4 fvr_colour;
in vec2 offset;
flat in vec4 tint;
out vec4 result;
void main() {
  // The distance to the rim, in pixels, gives the share of this pixel that is covered.
  float radius = length(offset);
  float slope = length(vec2(dot(offset, dFdx(offset)), dot(offset, dFdy(offset))));
  float covered = clamp((1.0 - radius) * (radius + 1e-6) / (slope + 1e-12) + 0.5, 0.0, 1.0);
  result = fvr_colour * tint * vec4(1.0, 1.0, 1.0, covered);
}
""",
)


BUFFER_DOT_SOURCES = (
    """#version 330 compatibility
uniform samplerBuffer fvr_dots;
uniform vec3 fvr_sizing;
out vec2 offset;
flat out vec4 tint;
const vec2 corners[3] = vec2[](vec2(0.0, 2.0), vec2(-1.73206, -1.0), vec2(1.73206, -1.0));

// The twin of AddTriangle in the engine's crowds.cpp, which gives the reasons.
void main() {
  int row = gl_VertexID / 3;
  vec4 place = texelFetch(fvr_dots, 2 * row);
  vec3 centre = (gl_ModelViewMatrix * vec4(place.xyz, 1.0)).xyz;
  bool angular = fvr_sizing.z > 0.0;
  float away = length(centre), radius = place.w * (angular ? away : fvr_sizing.y);
  if (radius <= 0.0 || (!angular && radius >= away)) {
    gl_Position = vec4(2.0, 2.0, 0.0, 1.0);
    return;
  }
  if (!angular) radius /= sqrt(1.0 - radius * radius / (away * away));

  float cosine = max(-centre.z / away, 0.5), pixel = fvr_sizing.x * away * cosine;
  float drawn = max(radius, pixel);
  float spread = drawn < 2.0 * pixel ? pixel * pixel * cosine / 12.0 : 0.0;
  tint = texelFetch(fvr_dots, 2 * row + 1);
  tint.a *= radius * radius / (drawn * drawn + spread);

  vec3 ahead = centre / away;
  vec3 right = normalize(cross(ahead, abs(ahead.y) < 0.9 ? vec3(0, 1, 0) : vec3(1, 0, 0)));
  offset = corners[gl_VertexID - 3 * row] * (1.0 + 0.6 * pixel / drawn);
  vec3 vertex = centre + (right * offset.x + cross(right, ahead) * offset.y) * drawn;
  gl_Position = gl_ProjectionMatrix * vec4(vertex, 1.0);
}
""",
    DOT_SOURCES[1],
)


def shape_sources(features: dict[str, bool], lights: int, shader: Shader | None) -> tuple[str, str]:
    """Vertex and fragment source. `features` are the FVR_ switches above."""
    wanted = tuple(name for name, on in features.items() if on)
    return _sources(wanted, lights, shader) if shader else _plain_sources(wanted, lights)


@lru_cache(maxsize=64)
def _plain_sources(features: tuple[str, ...], lights: int) -> tuple[str, str]:
    return _sources(features, lights, Shader())


def _sources(features: tuple[str, ...], lights: int, shader: Shader) -> tuple[str, str]:
    features += ("displace",) * bool(shader.vertex) + ("shade",) * bool(shader.fragment)
    defines = [f"#define FVR_{name.upper()}" for name in features]
    defines += [f"#define FVR_LIGHTS {lights}", f"#define FVR_FIRST_LIGHT {engine.FIRST_LIGHT}"]
    kinds = {name: GLSL_TYPES[len(value)] for name, value in shader.uniforms.items()}
    kinds |= dict.fromkeys(shader.textures, "sampler2D") | {"fvr_opacity": "float"}
    header = _HEADER.format(
        defines="\n".join(defines),
        uniforms="\n".join(f"uniform {kind} {name};" for name, kind in kinds.items()),
    )

    def source(way: str, inputs: str, own: str, main: str) -> str:
        # `#line` makes the driver's messages count from the user's first line.
        return f"{header}{_VARYINGS.format(way=way)}{inputs}#line 1\n{own}\n#line 1000{main}"

    return (
        source("out", _VERTEX_INPUTS, shader.vertex, _VERTEX_MAIN),
        source("in", _FRAGMENT_INPUTS, shader.fragment, _FRAGMENT_MAIN),
    )
