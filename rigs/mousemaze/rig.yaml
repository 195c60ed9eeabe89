# A walkway, 1 m long and 10 cm wide, raised 30 cm above a screen of 1.6 m by 1.2 m.
# One camera overhead tracks the mouse on the plane of its head, 3 cm above the walkway.
format_version: 1
name: mousemaze

arena: {shape: box, lower_m: [-0.5, -0.05, 0.33], upper_m: [0.5, 0.05, 0.33]}
screen:
  shape: rectangle
  lower_left_m: [-0.8, -0.6, 0]
  lower_right_m: [0.8, -0.6, 0]
  upper_left_m: [-0.8, 0.6, 0]

cameras:
  calibration: cameras.xml
  frame_rate_hz: 100
detector: {polarity: dark}
tracker: {preset: mouse, body_length_m: 0.07, plane_z_m: 0.33}  # without the tail

displays:
  - {name: floor, calibration: projectors.xml, gamma: 2.2, refresh_hz: 60}

# For a neural recording, send these to a pin of the I/O board: {port: /dev/ttyACM0, pin: 12}
sync_pulses: {topic: sync_pulses}
