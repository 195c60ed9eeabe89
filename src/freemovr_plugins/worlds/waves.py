"""Stripes and checks in GLSL, filtered so that they neither crawl nor alias.

They start to fade to their mean at four texels of the cube map a period, and are gone at two.
"""

WAVES = """
// Both run from -1 to 1, are positive in the first half of a cycle, and fade to 0 where a pixel,
// `width` cycles wide, cannot resolve them.
float resolved(float width) { return 1.0 - smoothstep(0.25, 0.5, width); }

float sine_wave(float cycles, float width) { return sin(6.2831853 * cycles) * resolved(width); }

float square_wave(float cycles, float width) {
    float past_edge = abs(fract(cycles - 0.25) - 0.5) - 0.25;
    return clamp(2.0 * past_edge / max(width, 1e-6), -1.0, 1.0) * resolved(width);
}

float chequer(vec2 checks) {
    vec2 width = fwidth(checks) / 2.0;
    return square_wave(checks.x / 2.0, width.x) * square_wave(checks.y / 2.0, width.y);
}

// A pixel's width in the angle atan(v.y, v.x), which fwidth would get wrong where it wraps.
float angle_width(vec2 v) {
    vec2 tangent = vec2(-v.y, v.x) / max(dot(v, v), 1e-12);
    return abs(dot(tangent, dFdx(v))) + abs(dot(tangent, dFdy(v)));
}
"""
