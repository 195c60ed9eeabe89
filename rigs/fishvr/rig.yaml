# A bowl of water, 33 cm wide and 9 cm deep, with the surface at z = 0. One projector lights it
# from beneath by a mirror, and four cameras look down through the water.
format_version: 1
name: fishvr

arena: {shape: bowl, lower_m: [-0.167, -0.167, -0.09], upper_m: [0.167, 0.167, 0]}
screen: {shape: sphere, radius_m: 0.2, centre_m: [0, 0, 0.11], top_m: 0}

cameras:
  calibration: cameras.xml  # it holds the water's height too
  frame_rate_hz: 100
detector: {polarity: dark}
tracker: {preset: fish, body_length_m: 0.01}  # without the tail fin

displays:
  - name: projector1
    calibration: projectors.xml
    gamma: 2.2
    refresh_hz: 120
    viewports:
      - mirrors: [{point_m: [0, 0, -0.4], normal: [-1, 0, 1]}]

# For a neural recording, send these to a pin of the I/O board: {port: /dev/ttyACM0, pin: 12}
sync_pulses: {topic: sync_pulses}
