# Free flight in a cylinder 1 m wide and 1 m tall. Three projectors light it from outside,
# and six cameras look in through its open top.
format_version: 1
name: flycave

arena: {shape: cylinder, lower_m: [-0.5, -0.5, 0], upper_m: [0.5, 0.5, 1]}
screen: {shape: cylinder, radius_m: 0.5, base_m: [0, 0, 0], axis_m: [0, 0, 1]}

cameras:
  calibration: cameras.xml
  frame_rate_hz: 100
detector: {polarity: dark}
tracker: {preset: fly, body_length_m: 0.003}

displays:
  - {name: projector1, calibration: projectors.xml, gamma: 2.2, refresh_hz: 120}
  - {name: projector2, calibration: projectors.xml, gamma: 2.2, refresh_hz: 120}
  - {name: projector3, calibration: projectors.xml, gamma: 2.2, refresh_hz: 120}

# For a neural recording, send these to a pin of the I/O board: {port: /dev/ttyACM0, pin: 12}
sync_pulses: {topic: sync_pulses}
