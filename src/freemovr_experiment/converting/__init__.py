"""Turns the original FreemoVR's condition files into settings for the built-in experiments."""
