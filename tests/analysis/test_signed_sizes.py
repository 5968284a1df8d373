"""The smallest effect that matters is a size, and the error rates are simulated on the side that is predicted."""

import pytest

from monitor.planning import error_rates
from monitor.protocol import read_protocol
from tests.support import protocol


@pytest.mark.parametrize(
    ("keys", "smallest", "expected"),
    [
        ({"prior": "normal(-0.5, 0.1)"}, 0.3, "-0.3"),
        ({"prior": "uniform(-1, 0)"}, 0.3, "-0.3"),
        ({"prior": "normal(0.5, 0.1)"}, -0.3, "0.3"),
        ({"prior": "normal(0, 1)"}, -0.3, "-0.3"),
        ({"prior": "normal(0.2, 0.1)", "null": "point(0.6)"}, 0.3, "0.3"),
    ],
)
def test_a_size_takes_the_sign_of_the_priors_side(keys, smallest, expected):
    given = protocol(None, {"max_n": 30}, {"planning": {"smallest_effect": smallest}}, scale="standardized", **keys)
    assert error_rates.simulate(read_protocol(given), runs=100).effect.effect == expected
