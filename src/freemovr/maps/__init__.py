"""A projector's map from pixels to the screen, and its response. `projection` makes them."""
