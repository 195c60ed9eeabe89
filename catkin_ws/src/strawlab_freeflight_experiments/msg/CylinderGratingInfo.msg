# This folder has no package.xml, so that `$(find ...)` still means a lab's own package of this name.
bool reset_phase_position
float32 phase_position
float32 phase_velocity
float32 wavelength
float32 contrast
float32 orientation
