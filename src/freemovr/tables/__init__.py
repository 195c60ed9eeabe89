"""The tables that a run fills, and the log that takes their rows. `recording` stores them."""
