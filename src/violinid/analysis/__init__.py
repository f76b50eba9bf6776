"""Pitch, notes, the violin detector and alignment."""
