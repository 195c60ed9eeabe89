# Another animal that is shown to this rig's.
string name
string source  # live, replay or model
float64[12] numbers  # known_s on this rig's clock; x, y, z; qx, qy, qz, qw; velocity; gain in speed
