"""Maps another system's clock to the rig's, by the sync pulses that both recorded."""
