"""Run this in a kernel, and ``plots.show`` adds a picture for narrow screens to each figure."""


def _add_phone_layout() -> None:
    """A function, so that its imports stay out of the notebook's names."""
    import sys
    from pathlib import Path

    sys.path.append(str(Path(__file__).resolve().parents[1]))
    from phone.layout import rearrange

    from sgdlib import plots

    plots.layouts["screen and (max-width: 540px)"] = rearrange


_add_phone_layout()
