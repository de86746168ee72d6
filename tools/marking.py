# The answer checker. It holds fingerprints of the answers, and not the answers.
import hashlib
import math
from typing import Any

Mark = tuple[float, float, str]  # the relative tolerance, where its bins lie, and a fingerprint
MARKS: dict[int, dict[str, Mark]] = {}  # by the exercise's number, and then by the question


def bin_position(number: float, tolerance: float) -> float:
    """On this logarithmic scale, the numbers within the tolerance of any other span one unit."""
    return math.log(abs(number)) / math.log((1 + tolerance) / (1 - tolerance))


def fingerprint(question: str, number: float, tolerance: float, edge: float) -> str:
    """The same for all the numbers that count as one answer."""
    if tolerance and number:
        answer = f"{number > 0} {math.floor(bin_position(number, tolerance) - edge)}"
    else:
        answer = str(round(number, 6) + 0.0)  # adding zero drops the sign of -0.0
    return hashlib.sha256(f"{question} {answer}".encode()).hexdigest()[:12]


def check_answer(exercise: int, question: str, yours: Any) -> None:
    tolerance, edge, ours = MARKS[exercise][question]
    number = yours.item() if getattr(yours, "size", None) == 1 else yours
    if yours is ...:
        verdict = "not answered yet"
    elif not isinstance(number, int | float) or not math.isfinite(number):
        verdict = f"give one finite number, such as 0.25 or 1 / 4, not {yours!r}"
    elif fingerprint(question, number, tolerance, edge) == ours:
        verdict = "✓ right"
    else:
        verdict = f"✗ not within {tolerance:.0%} of our answer" if tolerance else "✗ not our answer"
    print(f"{question}: {verdict}")
