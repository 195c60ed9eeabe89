# The built-in `mousemaze`, with an I/O board for a valve, a lick sensor and the sync line.
format_version: 1
name: lick_rig

arena: {shape: box, lower_m: [-0.5, -0.05, 0.33], upper_m: [0.5, 0.05, 0.33]}
screen:
  shape: rectangle
  lower_left_m: [-0.8, -0.6, 0]
  lower_right_m: [0.8, -0.6, 0]
  upper_left_m: [-0.8, 0.6, 0]
cameras: {calibration: ../../rigs/mousemaze/cameras.xml, frame_rate_hz: 100}
detector: {polarity: dark}
tracker: {preset: mouse, body_length_m: 0.07, plane_z_m: 0.33}
displays:
  - {name: floor, calibration: ../../rigs/mousemaze/projectors.xml, gamma: 2.2, refresh_hz: 60}

outputs:
  valve: {port: /dev/ttyACM0, pin: 7, max_on_s: 0.2}
inputs:
  lick: {port: /dev/ttyACM0, pin: 2, pull_up: true, invert: true, debounce_s: 0.002}
sync_pulses: {port: /dev/ttyACM0, pin: 12}
sound: {}

simulation:
  inputs:
    lick: {after: sound, delay_s: 0.4, rate_hz: 7, count: 8}
