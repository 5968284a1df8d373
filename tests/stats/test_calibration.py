import numpy as np
import pytest

from monitor import calculate


def test_a_bayes_factor_means_what_it_says_under_optional_stopping():
    """With effects drawn from the priors, among studies that stop at B the alternative is true B times as often."""
    rng, runs, n = np.random.default_rng(1), 8000, np.arange(1, 61)
    is_h1 = np.arange(runs) % 2 == 0
    x = rng.normal(size=(runs, 60)) + (is_h1 * rng.standard_cauchy(runs) * 0.5**0.5).clip(-50, 50)[:, None]
    looks = slice(4, None, 5)
    mean, n = x.cumsum(axis=1)[:, looks] / n[looks], n[looks]
    sd = np.sqrt(((x * x).cumsum(axis=1)[:, looks] - n * mean**2) / (n - 1))
    log_bf10 = calculate("t", t=mean / sd * np.sqrt(n), n1=n).log_bf10
    stops = (np.abs(log_bf10) >= np.log(4)) | (n == 60)
    final = log_bf10[np.arange(runs), stops.argmax(axis=1)]

    for low, high in [(0, 1 / 4), (1 / 4, 1), (1, 4), (4, 8), (8, 30)]:
        among = (low < np.exp(final)) & (np.exp(final) <= high)
        promised = 1 / (1 + np.exp(-final[among]))
        assert among.sum() > 50
        assert is_h1[among].sum() == pytest.approx(promised.sum(), abs=3.5 * np.sqrt((promised * (1 - promised)).sum()))
