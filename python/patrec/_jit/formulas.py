"""What each kernel and distance adds up over the features, and what it makes of the sum."""

from collections.abc import Callable

from .elementary import exp, expm1, power, sqrt, tanh, whole_power
from .vectors import Value

# Terms take a running total, a feature of each point, and the exponent p.


def _chi2(total: Value, x: Value, y: Value, p: Value) -> Value:
    difference = x - y
    share = difference / x.code.maximum(x + y, float(x.code.limits.tiny))
    return x.code.fma(difference, share, total)


PAIR_TERMS: dict[str, Callable[..., Value]] = {
    "product": lambda total, x, y, p: x.code.fma(x, y, total),
    "unequal": lambda total, x, y, p: x.code.select(x.differs(y), total + 1.0, total),
    "chi2": _chi2,
}

# These take the difference, which may have been scaled, in place of the two features.
DIFFERENCE_TERMS: dict[str, Callable[..., Value]] = {
    "square": lambda total, d, p: d.code.fma(d, d, total),
    "absolute": lambda total, d, p: total + abs(d),
    "largest": lambda total, d, p: d.code.maximum(total, abs(d)),
    "power": lambda total, d, p: total + power(abs(d), p),
    "whole power": lambda total, d, p: total + whole_power(abs(d), p),
}


def _matern(degree: int, r: Value) -> Value:
    code = r.code
    r = code.minimum(r, 1e3)  # Keeps the polynomial finite where the exponential is 0.
    factor = [code.splat(1), r + 1.0, code.fma(code.fma(r, 1 / 3, 1), r, 1)][degree]
    return factor * exp(-r)


# Finishes take the sum s, two constants a and b, and a whole number n known at compile time.
FINISHES: dict[str, Callable[..., Value]] = {
    "affine": lambda s, a, b, n: s.code.fma(s, a, b),
    "quotient": lambda s, a, b, n: s / a,
    "clip": lambda s, a, b, n: s.code.minimum(s.code.maximum(s * a, -b), b),
    "sqrt": lambda s, a, b, n: sqrt(s),
    "power": lambda s, a, b, n: power(s, a),
    "polynomial": lambda s, a, b, n: whole_power(s.code.fma(s, a, b), n),
    "tanh": lambda s, a, b, n: tanh(s.code.fma(s, a, b)),
    "decay": lambda s, a, b, n: exp(s * -a),
    "decay gap": lambda s, a, b, n: expm1(s * -a) * -2.0 + 0.0,
    "matern": lambda s, a, b, n: _matern(n, sqrt(s) * a),
}
