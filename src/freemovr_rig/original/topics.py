"""Which stimuli each of the original's topics reaches, and how its messages are read."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from freemovr_engine.msg import FreemoVRCompressedImage, ROSPath, TrackballManipulatorState
from geometry_msgs.msg import Pose, Pose2D, PoseStamped, Vector3
from std_msgs.msg import Bool, ColorRGBA, Float32, Int32, String, UInt8
from strawlab_freeflight_experiments.msg import CylinderGratingInfo

from freemovr_rig.original import conventions
from freemovr_rig.original.server import Server

Take = Callable[[Any], None]
Topic = tuple[str, type, Take]

READERS: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys((String, ROSPath, Bool, Int32, UInt8), attrgetter("data")),
    ColorRGBA: conventions.read_colour,
    CylinderGratingInfo: conventions.GratingInfo.read,
    Float32: lambda message: conventions.finite(message, ("data",))[0],
    FreemoVRCompressedImage: conventions.read_image,
    Pose: conventions.read_pose,
    Pose2D: lambda message: conventions.finite(message, ("x", "y", "theta")),
    PoseStamped: lambda m: (m.header.frame_id, conventions.read_submodel_pose(m.pose)),
    TrackballManipulatorState: conventions.Trackball.read,
    Vector3: lambda message: conventions.finite(message, "xyz"),
}


def stimulus_topics(server: Server) -> list[Topic]:
    blit, osg, osg2, osg_file = server.blit, server.osg, server.osg2, server.osg_file
    drums, stripes = (server.drum, server.drum_and_model), server.stripes
    cuda, with_model = server.cuda_stars, server.drum_and_model
    stars = server.stars, server.stars_and_post, cuda

    def tint(name: str) -> Take:
        return lambda levels: cuda.set_option(conventions.colour_of(levels), name)

    return [
        ("blit_images", FreemoVRCompressedImage, blit.show),
        ("sprite_image", FreemoVRCompressedImage, blit.set_sprite),
        ("sprite_pose", Pose2D, blit.move_sprite),
        ("osg_filename", String, osg.load),
        ("osg_skybox_basename", String, osg.set_sky_box),
        ("osg_animation_start", String, osg.start_animation),
        ("osg_animation_stop", String, osg.stop_animation),
        ("osg_model_pose", Pose, osg.set_pose),
        ("osg_model_scale", Vector3, osg.set_scale),
        ("osg_submodel_pose", PoseStamped, osg.move_node),
        ("osg_background_color", ColorRGBA, osg.set_background),
        ("osg2_filename", String, osg2.load),
        ("osg2_skybox_basename", String, osg2.set_sky_box),
        ("osg2_animation_start", String, osg2.start_animation),
        ("osg2_animation_stop", String, osg2.stop_animation),
        ("osg2_animation_duration", Float32, osg2.set_fade_time),
        ("osg2_submodel_fade_in", String, osg2.fade_in),
        ("osg2_submodel_pose", PoseStamped, osg2.move),
        ("osg2_background_color", ColorRGBA, osg2.set_background),
        ("stimulus_filename", String, osg_file.load),
        ("skybox_basename", String, osg_file.set_sky_box),
        ("model_filename", String, _each((with_model, cuda), "load")),
        (
            "model_pose",
            Pose,
            _each((osg_file, with_model, server.stars_and_post, cuda), "set_pose"),
        ),
        ("model_scale", Vector3, _each((osg_file, with_model), "set_scale")),
        ("cylinder_image", String, _each(drums, "set_image")),
        ("cylinder_radius", Float32, _each(drums, "set_radius")),
        ("cylinder_height", Float32, _each(drums, "set_height")),
        ("cylinder_centre", Vector3, _each(drums, "set_centre")),
        ("cylinder_rotation", Float32, _each(drums, "set_value", ramp="rotation_rad")),
        ("cylinder_rotation_rate", Float32, _each(drums, "set_rate", ramp="rotation_rad")),
        ("cylinder_v_offset_value", Float32, _each(drums, "set_value", ramp="v_offset")),
        ("cylinder_v_offset_rate", Float32, _each(drums, "set_rate", ramp="v_offset")),
        *(
            (f"cylinder_lock_pose_{letter}", UInt8, _each(drums, "lock", axis=axis))
            for axis, letter in enumerate("xyz")
        ),
        ("grating_info", CylinderGratingInfo, stripes.set_info),
        ("grating_geometry_type", Int32, stripes.set_geometry),
        ("grating_lock_z", Bool, stripes.lock_z),
        ("star_velocity", Vector3, _each(stars, "set_velocity")),
        ("star_size", Float32, _each(stars, "set_option", name="size_px")),
        ("star_rotation_rate", Float32, cuda.set_turn),
        ("star_color", Vector3, tint("colour")),
        ("background_color", Vector3, tint("background")),
        ("bb_size", Float32, partial(cuda.set_option, name="half_side_m")),
        ("num_particles", Int32, partial(cuda.set_option, name="number")),
        ("particles_angular_size_fixed", Bool, partial(cuda.set_option, name="angular")),
        ("edge_height", Float32, server.edge.set_height),
    ]


def _each(stimuli: Sequence[object], method: str, **options: Any) -> Take:
    def take(value: Any) -> None:
        for stimulus in stimuli:
            getattr(stimulus, method)(value, **options)

    return take
