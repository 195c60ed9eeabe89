# A camera's newest image at full size, with what was found in it. Sent only while something listens.
DetectionsWithShapes found  # of this very image, stamped on the rig's clock. Its detect_s is NaN
float32[] outlines  # x and y of 32 corners for each blob, NaN for one that is too small; or none
uint8[] jpeg
