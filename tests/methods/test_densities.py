import numpy as np
import pytest

from violinid.methods import densities


@pytest.mark.parametrize("density", densities.DENSITIES)
def test_divergences_agree_with_the_closed_form(density):
    rng = np.random.default_rng(0)
    samples = [rng.normal(0, 1, (400_000, 2)), rng.normal(0.8, 1.4, (400_000, 2))]
    counts = np.concatenate(
        [
            densities.grid_counts(each, np.array([[-6, -6], [7, 7]]), 480, np.zeros(len(each), int), 1)
            for each in samples
        ]
    )
    exact = 2 * (np.log(1.4) + (1 + 0.8**2) / (2 * 1.4**2) - 0.5)
    if density == "gmm":  # The matching approximation is exact for one component each.
        one = [tuple(np.full((1, 2, 1), value) for value in mixture) for mixture in ((1, 0, 1), (1, 0.8, 1.4**2))]
        assert densities.mixture_divergence(*one) == pytest.approx(exact)
    assert densities.divergence(counts[:1], counts, density, 1.0)[0] == pytest.approx(
        [0, exact], abs=0.25 if density == "gmm" else 0.015
    )
