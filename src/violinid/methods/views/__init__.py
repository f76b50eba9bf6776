"""Views: kinds of evidence that fail in different ways. `gestures` and `fusion` combine them."""
