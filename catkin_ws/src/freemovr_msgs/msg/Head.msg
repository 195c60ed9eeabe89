# One animal's head, in the arena's frame.
int64 TRAVEL=0  # no head was seen: this is the tracked point
int64 SHAPE=1  # measured in the images
int64 EXTERNAL=2  # given by another system
int64 obj_id
float64[3] position_m  # midway between the eyes
float64[3] velocity_m_per_s
float64[4] orientation_xyzw  # x is where the head points
int64 views  # cameras that saw the head in this frame
int64 source  # one of the constants above
int64 doubtful  # 1 while it may be a speck or a glint, which gets no trial
