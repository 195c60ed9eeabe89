# From the experiment to the `io` node. Any of them also shows that the experiment is alive.
uint8 BEAT = 0
uint8 SWITCH = 1
uint8 END_LEVELS = 2  # switches off what is on until further notice
uint8 END_ALL = 3  # pulses and sounds too
uint8 PREPARE = 4
uint8 PLAY = 5
uint8 STOP_SOUNDS = 6
uint8 action
float64 time_s  # when it was sent, on the rig's clock
int64 trial
string text  # the output's name, or the sound as JSON
float64 width_s  # 0 for off, and infinite until further notice
float64 period_s
int64 pulses
float64 intensity
