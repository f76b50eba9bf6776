"""Decoding, loudness, fingerprints and signal processing."""
