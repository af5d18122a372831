"""Values typed on the command line, and errors printed back."""

import re
import sys
from argparse import ArgumentTypeError
from typing import NamedTuple

_PER_INCH = {"pt": 72, "mm": 25.4}
_NUMBER = r"\s*(\d+\.?\d*|\.\d+)\s*"


class Length(NamedTuple):
    amount: float
    unit: str

    def pixels(self, dpi: float | None) -> int:
        """Rounded, but never down to no trap at all."""
        exact = self.amount
        if self.unit != "px":
            if dpi is None:
                raise ValueError(
                    f"it gives no resolution, so give the width in px, not {self.unit}"
                )
            exact *= dpi / _PER_INCH[self.unit]
        return max(int(exact + 0.5), int(exact > 0))


def width(text: str) -> tuple[Length, Length]:
    """In x and in y. Only pixels may go without a unit."""
    matches = [re.fullmatch(_NUMBER + r"(px|pt|mm)?\s*", part) for part in text.lower().split(",")]
    # Two numbers need a unit each, or a decimal comma would pass for a pair.
    lengths = [
        Length(float(match[1]), match[2] or "px")
        for match in matches
        if match and (match[2] or (len(matches) == 1 and match[1].isdecimal()))
    ]
    if len(lengths) != len(matches) or len(lengths) > 2:
        raise ArgumentTypeError(f"write it as 2px, 0.25pt, 0.1mm or 2px,4px; got {text!r}")
    return lengths[0], lengths[-1]


def share(text: str) -> float:
    if not (match := re.fullmatch(_NUMBER + "(%?)", text)):
        raise ArgumentTypeError(f"write it as 10% or 0.1; got {text!r}")
    return float(match[1]) / (100 if match[2] else 1)


def numbers(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split(","))


def complain(error: BaseException, about: object = None) -> None:
    """Print an error as one line."""
    cause = " ".join(str(error).split())
    if isinstance(error, OSError) and error.strerror:
        about, cause = error.filename or about, error.strerror
    elif isinstance(error, MemoryError):
        cause = "out of memory"
    print(f"patrec: {about}: {cause}" if about else f"patrec: {cause}", file=sys.stderr)
