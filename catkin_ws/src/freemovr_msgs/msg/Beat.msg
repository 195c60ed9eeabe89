# From the display that the cameras are locked to. Times are on the rig's clock.
float64 start_s  # when a recent frame was to take its track
float64 period_s  # between refreshes, as measured
float64 arrival_s  # from an exposure until up to nine poses in ten have reached this display
