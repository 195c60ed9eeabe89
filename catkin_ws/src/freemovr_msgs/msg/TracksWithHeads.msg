# Every live animal in one frame, with its head.
Tracks tracks
Head[] heads  # one for each estimate, in the same order; or none
