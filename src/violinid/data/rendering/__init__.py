"""Rendered violins, accompaniments and other sounds, on which the detector and the separator are trained."""
