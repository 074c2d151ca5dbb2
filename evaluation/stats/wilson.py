"""Wilson's score interval, which keeps its width at 0% and 100%."""

from math import sqrt

Z = 1.959963984540054
_T_QUANTILES = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646)


def wilson_interval(rate: float, size: float, quantile: float = Z) -> tuple[float, float]:
    shrinkage = quantile**2 / size
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    half_width = sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4) / (1 + shrinkage)
    return (centre - half_width if rate > 0 else 0.0), (centre + half_width if rate < 1 else 1.0)


def t_quantile(degrees: int) -> float:
    """Return Student's t for a 95% interval with `degrees` degrees of freedom, to four decimals.

    Uses a table for small values, and Fisher's expansion above them.
    """
    if degrees <= len(_T_QUANTILES):
        return _T_QUANTILES[degrees - 1]
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))
