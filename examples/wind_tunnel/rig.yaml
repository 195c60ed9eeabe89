# A wind tunnel 1.5 m long, described from data sheets alone. Two projectors light its sides from
# outside, and six cameras stand in a plain ring above its clear lid. `freemovr design` shows what
# that would give, and `--place` finds better places for the cameras.
format_version: 1
name: tunnel

arena: {shape: box, lower_m: [-0.75, -0.15, 0], upper_m: [0.75, 0.15, 0.3]}
screen:
  - {lower_left_m: [-0.75, 0.15, 0], lower_right_m: [0.75, 0.15, 0], upper_left_m: [-0.75, 0.15, 0.3]}
  - {lower_left_m: [0.75, -0.15, 0], lower_right_m: [-0.75, -0.15, 0], upper_left_m: [0.75, -0.15, 0.3]}

cameras:
  frame_rate_hz: 100
  nominal:
    cam1: &camera
      position_m: [0.3, 0, 1.3]
      aim_m: [0, 0, 0.15]
      up: [0, 1, 0]
      size_px: [720, 540]
      pixel_um: 6.9
      focal_length_mm: 4
      f_number: 2.8
      exposure_s: 0.001
    cam2: {<<: *camera, position_m: [0.15, 0.2, 1.3]}
    cam3: {<<: *camera, position_m: [-0.15, 0.2, 1.3]}
    cam4: {<<: *camera, position_m: [-0.3, 0, 1.3]}
    cam5: {<<: *camera, position_m: [-0.15, -0.2, 1.3]}
    cam6: {<<: *camera, position_m: [0.15, -0.2, 1.3]}
  mounts:
    - {lower_m: [-1, -0.3, 0.7], upper_m: [1, 0.3, 1.3]}
detector: {polarity: dark}
tracker: {preset: fly, body_length_m: 0.003}

displays:
  - name: north
    nominal: {position_m: [0, 2.1, 0], aim_m: [0, 0.15, 0], size_px: [1280, 720], throw_ratio: 1.25, lens_shift: [0, 0.5]}
  - name: south
    nominal: {position_m: [0, -2.1, 0], aim_m: [0, -0.15, 0], size_px: [1280, 720], throw_ratio: 1.25, lens_shift: [0, 0.5]}
