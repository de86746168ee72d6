import numpy as np
import pandas as pd
import pytest

from sgdlib.report import TableError, _design
from sgdlib.report._options import checked_options


@pytest.fixture
def read(tmp_path):
    """Save text or bytes, and read them without the cost of a fit."""

    def read(content, name="table.csv", **parameters):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return _design.read(checked_options({"data": path, "target": "price"} | parameters))

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **parameters):
        with pytest.raises(TableError) as raised:
            read(content, **parameters)
        (line,) = raised.value._render_traceback_()
        assert "\n" not in line
        return line

    return refusal


@pytest.fixture
def houses():
    """Least squares gives 2.988 for size and −1.991 for age."""
    k = np.arange(40)
    size, age = 50.5 + 7 * k % 41, 1 + 11 * k % 23
    return pd.DataFrame(
        {"size": size, "age": age, "price": 3 * size - 2 * age + 10 + (-1) ** k / 2}
    )


@pytest.fixture
def assert_holds():
    def assert_holds(design, table):
        assert [*design.X, design.target.name] == [*table]
        np.testing.assert_allclose(np.c_[design.X, design.target.values], table, rtol=1e-14)

    return assert_holds
