# Asks the cameras' nodes to save the video between two times, which are on the rig's clock.
float64 start_s
float64 end_s
