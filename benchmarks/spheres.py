"""The time and memory that a world of separate spheres takes to its first frame.

    python benchmarks/spheres.py [--count 10000]

It uses only public names, so an earlier release's Python can run it as the peer.
"""

import argparse
import resource
import time

import numpy as np

from display_server import Renderer
from freemovr import Moment, Pose, Scene, Sphere, World, load_rig
from freemovr.projection import projector_maps


class Spheres(World):
    count: int

    def build(self, scene: Scene) -> None:
        rng = np.random.default_rng(0)
        for _ in range(self.count):
            scene.add(Sphere(rng.uniform(-2, 2, 3), diameter_m=rng.uniform(0.01, 0.05)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    world, moment = Spheres(count=parser.parse_args().count), Moment(0, 0, Pose((0, 0, 0.5)))
    with Renderer(projector_maps(load_rig("flycave"))["projector1"]) as renderer:
        for label in "first frame", "next frame":
            began_s = time.perf_counter()
            renderer.draw_world(world, moment)
            print(f"{label}: {time.perf_counter() - began_s:.3f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main()
