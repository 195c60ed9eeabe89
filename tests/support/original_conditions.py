"""A lab's condition files for the original's scripts, and the files that they name."""

import numpy as np
from PIL import Image

from support.original import model

ROTATION = """\
_base: &base
  cylinder_image: checks.png
  svg_path: ring.svg
  gain: +0.3
  z_gain: 0.2
  radius_when_locked: -10.0
  advance_threshold: 0.1
  z_target: 0.6
uuid: 0123456789abcdef0123456789abcdef
checks:
  <<: *base
grey:
  <<: *base
  cylinder_image: gray.png
conflict_post:
  <<: *base
  radius_when_locked: 0.5
  model_descriptor: pillar.osg|-0.15|0.25|0
perturbation_step:
  <<: *base
  perturb_desc: step_rotation_rate|1.8|3|0.4|0.46|0.56|0.96|1.0
  perturbation_image: white.png
"""
TRANSLATION = """\
plain:
  svg_path: ring.svg
  gain: 5.0
  z_gain: 5.0
  advance_threshold: 0.1
  star_size: 5
cuda:
  svg_path: ring.svg
  gain: 20
  z_gain: 1
  advance_threshold: 0.1
  star_size: 101
  num_particles: 2500
  bb_size: 10
  particles_angular_size_fixed: False
  star_rotation_rate: 0.0
  z_target: 0.5
"""
CONFINEMENT = """\
pillar:
  stimulus_filename: pillar.osg
  x0: 0.2
  y0: 0.0
  lag: 20
  start_radius: 0.7
boxes:
  stimulus_filename: boxes.svg.osg
  x0: 0.0
  y0: 0.0
  sz: 2
  start_buffer: -10
  stop_buffer: 25
  hide_buffer: 5
  model_pose_voffset: -2
nothing:
  stimulus_filename: midgray.osg
  x0: -0.2
  y0: 0.1
  lag: -1
  start_radius: 0.1
  stop_radius: 0.15
"""
RING_CENTRE_M, RING_RADIUS_M = (0.05, 0.02), 0.2
_PILLAR = (
    "Geode { ShapeDrawable { Cylinder { Center 0 0 0.5 Radius 0.02 Height 3 } color 0 0 0 1 } }"
)


def write_assets(data):
    """As the original's `data` folder has them. The ring runs anticlockwise from its +x side."""
    (data / "svgpaths").mkdir(parents=True)
    (data / "svgpaths/ring.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="744" height="1052">'
        '<g transform="translate(0,-552)"><path d="M375,240 A100,100 0 0 0 175,240 '
        'A100,100 0 0 0 375,240 z"/></g></svg>'
    )
    (data / "svgpaths/boxes.svg").write_text(
        '<svg width="500" height="500"><path d="M100,200 h100 v100 h-100 z"/>'
        '<path d="M300,150 h100 v100 h-100 z"/></svg>'
    )
    Image.fromarray(np.uint8(np.indices((16, 16)).sum(0) % 2 * 255)).save(data / "checks.png")
    Image.new("L", (4, 4), 255).save(data / "white.png")
    for name in ("pillar.osg", "boxes.svg.osg"):
        (data / name).write_text(model(_PILLAR))
    return data
