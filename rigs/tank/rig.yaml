# A glass tank, with water 34 cm long, 30 cm wide and 9 cm deep. A monitor stands 1 cm from its east
# wall, and a projector lights a film that is stuck under its floor. Three cameras look down
# through the surface, and one through the south wall.
format_version: 1
name: tank

arena: {shape: box, lower_m: [-0.17, -0.15, -0.09], upper_m: [0.17, 0.15, 0]}
tank: {lower_m: [-0.17, -0.15, -0.09], upper_m: [0.17, 0.15, 0], glass_m: 0.006}
screen:
  shape: rectangle
  lower_left_m: [-0.17, -0.15, -0.096]
  lower_right_m: [0.17, -0.15, -0.096]
  upper_left_m: [-0.17, 0.15, -0.096]

cameras:
  calibration: cameras.xml
  frame_rate_hz: 100
detector: {polarity: dark}
tracker: {preset: fish, body_length_m: 0.01}  # without the tail fin

displays:
  - {name: floor, calibration: projectors.xml, gamma: 2.2, refresh_hz: 120}
  - name: side
    monitor:
      lower_left_m: [0.186, 0.152, -0.13]
      lower_right_m: [0.186, -0.152, -0.13]
      upper_left_m: [0.186, 0.152, 0.041]
      size_px: [960, 540]
    gamma: 2.2
    refresh_hz: 120

# For a neural recording, send these to a pin of the I/O board: {port: /dev/ttyACM0, pin: 12}
sync_pulses: {topic: sync_pulses}
