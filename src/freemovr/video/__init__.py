"""Saves the cameras' images with a recording, and reads them back."""
