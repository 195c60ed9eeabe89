"""The steps of `freemovr calibrate`. Each module here adds its own with `register(app)`."""
