"""Errors, files, settings and the small types that every layer shares."""
