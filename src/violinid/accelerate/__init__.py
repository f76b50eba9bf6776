"""The CPU kernels, and the one function that swaps them into a network."""
