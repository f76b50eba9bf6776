"""The two kinds of run, as plain functions from settings to a run folder."""
