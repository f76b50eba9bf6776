"""Takes, splits and source sets."""
