import re
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def gamma_class():
    """The family that docs/families.md defines."""
    page = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], namespace)
    return namespace["Gamma"]
