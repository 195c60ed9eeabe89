# A frame, with the partners as they were drawn in it.
FrameShown frame
Partner[] partners
