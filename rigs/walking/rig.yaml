# A fly walks on a floor 8 cm wide, inside a cylinder 10 cm wide and 8 cm tall. One projector lights
# the near side directly and the far side by two mirrors. Two cameras look down.
format_version: 1
name: walking

# The plane of the fly's thorax, 1 mm above the floor.
arena: {shape: cylinder, lower_m: [-0.04, -0.04, 0.001], upper_m: [0.04, 0.04, 0.001]}
screen: {shape: cylinder, radius_m: 0.05, base_m: [0, 0, 0], axis_m: [0, 0, 0.08]}

cameras:
  calibration: cameras.xml
  frame_rate_hz: 100
detector: {polarity: dark}
tracker: {preset: fly, body_length_m: 0.003, plane_z_m: 0.001}

displays:
  - name: projector1
    calibration: projectors.xml
    gamma: 2.2
    refresh_hz: 120
    viewports:
      - polygon_px: [[0, 0], [260, 0], [260, 480], [0, 480]]
        mirrors: [{point_m: [0.07, 0.121, 0], normal: [-0.8178, -0.5755, 0]}]
      - polygon_px: [[260, 0], [594, 0], [594, 480], [260, 480]]
      - polygon_px: [[594, 0], [854, 0], [854, 480], [594, 480]]
        mirrors: [{point_m: [0.07, -0.121, 0], normal: [-0.8178, 0.5755, 0]}]

# For a neural recording, send these to a pin of the I/O board: {port: /dev/ttyACM0, pin: 12}
sync_pulses: {topic: sync_pulses}
