"""The names of NeuroMechFly's legs and joints, and the tables that record them."""

from freemovr import Column, Table

LEGS = ("lf", "lm", "lh", "rf", "rm", "rh")
JOINTS = {
    "coxa_yaw": ("thorax", "coxa", "yaw"),
    "coxa_pitch": ("thorax", "coxa", "pitch"),
    "coxa_roll": ("thorax", "coxa", "roll"),
    "femur_pitch": ("coxa", "trochanterfemur", "pitch"),
    "femur_roll": ("coxa", "trochanterfemur", "roll"),
    "tibia_pitch": ("trochanterfemur", "tibia", "pitch"),
    "tarsus1_pitch": ("tibia", "tarsus1", "pitch"),
}
"""A leg's driven joints, each with FlyGym's parent link, child link and axis."""
PASSIVE_JOINTS = {
    f"tarsus{n}_pitch": (f"tarsus{n - 1}", f"tarsus{n}", "pitch") for n in range(2, 6)
}
PLACES = {
    "coxa": "coxa",
    "femur": "trochanterfemur",
    "tibia": "tibia",
    "tarsus1": "tarsus1",
    "tarsus5": "tarsus5",
}
"""The joints whose positions are recorded, each at the base of FlyGym's link."""


def dof_name(leg: str, parent: str, child: str, axis: str) -> str:
    """As FlyGym names a degree of freedom."""
    return f"{'c' if parent == 'thorax' else leg}_{parent}-{leg}_{child}-{axis}"


_TIME = Column("time_s", float, "s", "time")
FLY_BODY = Table(
    "fly_body.csv.gz",
    "NeuroMechFly's thorax, and the drives that steer it.",
    (
        _TIME,
        *(Column(axis, float, "m", "position") for axis in "xyz"),
        *(Column(f"q{axis}", float, "", "orientation") for axis in "xyzw"),
        *(Column(f"{side}_drive", float, "", "NaN in a replay") for side in ("left", "right")),
    ),
)
FLY_LEGS = Table(
    "fly_legs.csv.gz",
    "NeuroMechFly's legs: six rows for each row of `fly_body`.",
    (
        _TIME,
        Column("leg", int, "", f"0 to 5 for {', '.join(LEGS)}"),
        Column("contact", bool, "", "1 if it touches the ground"),
        Column("contact_force_n", float, "N", "the ground's upward push"),
        *(Column(f"{name}_target_rad", float, "rad", "angle asked for") for name in JOINTS),
        *(Column(f"{name}_rad", float, "rad", "angle reached") for name in JOINTS | PASSIVE_JOINTS),
        *(Column(f"{name}_torque_n_m", float, "N m", "actuator's torque") for name in JOINTS),
        *(
            Column(f"{name}_{axis}", float, "m", "position of the joint at this link's base")
            for name in PLACES
            for axis in "xyz"
        ),
    ),
)
FLY_FORCES = Table(
    "fly_forces.csv.gz",
    "The forces on NeuroMechFly's legs, in the arena's axes: a row for each of `fly_legs`.",
    (
        *FLY_LEGS.columns[:2],
        *(
            Column(f"ground_{axis}_n", float, "N", "the ground's push and friction")
            for axis in "xyz"
        ),
        *(Column(f"adhesion_{axis}_n", float, "N", "the pull of the foot's pad") for axis in "xyz"),
    ),
)
