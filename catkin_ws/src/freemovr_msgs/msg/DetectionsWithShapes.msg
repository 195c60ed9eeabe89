# The blobs in one image, with what is known of their bodies. Places are in raw pixels.
Detections detections
# Ten values a blob, NaN if it has no shape; or none at all. They are the columns of the recording's
# table `shapes`: head_x, head_y, head_rad, head_weight, tail_x, tail_y, tail_rad, tail_weight,
# eye_share, certainty
float64[] shapes
float64[] keypoints  # x, y and a score for each keypoint of each blob, NaN if unseen; or none
