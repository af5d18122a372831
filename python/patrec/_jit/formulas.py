"""What each kernel and distance adds up over the features, and what it makes of the sum."""

from collections.abc import Callable
from typing import Any

from .elementary import arc, exp, expm1, power, sqrt, tanh, whole_power
from .vectors import Value


def add_term(term: str, total: Value, x: Value, y: Value, p: Any, scale: Any = None) -> Value:
    """Add one feature of two points to a running total. `p` is the exponent of a power."""
    code = total.code
    if term == "product":
        return code.fma(x, y, total)
    if term == "unequal":
        return code.select(x.differs(y), total + 1.0, total)
    difference = x - y if scale is None else (x - y) * scale
    if term == "square":
        return code.fma(difference, difference, total)
    if term == "chi2":
        share = difference / code.maximum(x + y, float(code.limits.tiny))
        return code.fma(difference, share, total)
    if term == "power":
        return total + power(abs(difference), p)
    if term == "whole power":
        return total + whole_power(abs(difference), p)
    return combine_totals(term, total, abs(difference))  # "absolute" and "largest"


def combine_totals(term: str, a: Value, b: Value) -> Value:
    return a.code.maximum(a, b) if term == "largest" else a + b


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
    "arc": lambda s, a, b, n: arc(s),
    "power": lambda s, a, b, n: power(s, a),
    "polynomial": lambda s, a, b, n: whole_power(s.code.fma(s, a, b), n),
    "tanh": lambda s, a, b, n: tanh(s.code.fma(s, a, b)),
    "decay": lambda s, a, b, n: exp(s * -a),
    "decay gap": lambda s, a, b, n: expm1(s * -a) * -2.0 + 0.0,
    "matern": lambda s, a, b, n: _matern(n, sqrt(s) * a),
}
