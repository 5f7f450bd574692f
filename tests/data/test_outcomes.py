import json

import numpy as np
import pytest

from cardioprob.data.outcomes import read_binary
from cardioprob.errors import DataError


def read(values, **options):
    array = np.array(values, dtype=object if any(isinstance(v, str) for v in values) else None)
    return read_binary(array, "status", lambda row, _: f"row {row + 10}", **options)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1.0, 0.0, 1.0], (0, 1)),
        ([True, False, True], (False, True)),
        (["Yes", "no", "YES "], ("no", "Yes")),
        (["Y", "N", "y"], ("N", "Y")),
        (["dead", "Alive", "dead"], ("Alive", "dead")),
        (["TRUE", "false", "True"], ("false", "TRUE")),
        (["1", "0", 1.0], ("0", "1")),
    ],
)
def test_plain_codings_are_read_as_they_are(values, levels):
    coded, found = read(values)
    assert coded.dtype == np.float64
    assert coded.tolist() == [1, 0, 1]
    assert json.dumps(found) == json.dumps(levels)
    assert read(values, levels=json.loads(json.dumps(found)))[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("values", "event", "levels"),
    [
        ([2.0, 1.0], 2, (1, 2)),
        ([2.0, 1.0], "2", (1, 2)),
        ([0.0, 1.0], 0, (1, 0)),
        ([False, True], "false", (True, False)),
        (["Alive", "Dead"], "alive", ("Dead", "Alive")),
        (["Poor", "Good"], "Poor", ("Good", "Poor")),
    ],
)
def test_event_names_the_class_coded_one(values, event, levels):
    coded, found = read(values, event=event)
    assert (coded.tolist(), found) == ([1, 0], levels)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1.0, 2.0], {}, "coded 1 and 2. Pass event="),
        (["yes", "dead"], {}, "Pass event="),
        ([1.0, 1.0], {}, "one class: it is 1 in row 10"),
        ([0.0, 1.0, 1.0, 0.5], {}, "0.5 in row 13"),
        ([0.0, np.inf], {"event": 0}, "inf in row 11"),
        ([1.0, 2.0], {"event": 3}, "event=3 never occurs"),
        ([], {}, "no rows"),
        ([1.0, 0.0], {"levels": (1, 2)}, "0 in row 11, but the model was fitted on 1 and 2"),
        (["a", "b", "a", "c"], {"levels": ("a", "b")}, "'c' in row 13"),
    ],
)
def test_doubtful_outcomes_are_refused(values, options, message):
    with pytest.raises(DataError, match=message):
        read(values, **options)


def test_new_data_follow_the_training_levels_even_with_one_class():
    assert read([1.0, 1.0], levels=(1, 2))[0].tolist() == [0, 0]
    assert read([0.0, 0.0], levels=(1, 0))[0].tolist() == [1, 1]
