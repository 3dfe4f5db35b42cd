import pytest

from tests.far_sides.warehouse import Warehouse


@pytest.fixture
def warehouse():
    """Down from the first request on, until it `comes_back`."""
    with Warehouse(fails_after=0) as server:
        yield server
