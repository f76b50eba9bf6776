"""The ways to learn performers, and their one registry."""
