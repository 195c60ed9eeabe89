"""A rig's outputs, inputs, sound and sync line: real, or stood in for."""
