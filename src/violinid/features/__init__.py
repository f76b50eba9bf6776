"""Extractors, which turn a section of audio into named arrays, and their cache."""
