import numpy as np
import pytest

from cardioprob.errors import DataError
from cardioprob.options import check_choice, check_integer, check_level


def test_valid_options_are_accepted():
    check_integer("draws", 1, 1, 3)
    check_integer("draws", np.int64(3), 1, 3)
    check_choice("robust", np.True_, (False, True))
    check_level(0.95)


@pytest.mark.parametrize("value", [0, 4, 2.0, True, "2"])
def test_invalid_integer_is_rejected(value):
    with pytest.raises(DataError, match=f"`draws` must be an integer from 1 to 3; got {value!r}"):
        check_integer("draws", value, 1, 3)


@pytest.mark.parametrize("value", [1, "yes", None])
def test_invalid_choice_is_rejected(value):
    with pytest.raises(DataError, match=f"`robust` must be one of False, True; got {value!r}"):
        check_choice("robust", value, (False, True))


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9"])
def test_invalid_level_is_rejected(level):
    with pytest.raises(DataError, match=f"got {level!r}"):
        check_level(level)
