"""Arguments, Hydra and printing."""
