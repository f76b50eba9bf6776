"""The loaded model, its file and its calibration."""
