"""Tells from the animals' own tracks whether a camera or the water has moved.

The work is done by generators that yield after each small piece, so that a live loop can do one
piece between two frames, and a simulation does just the same.
"""
