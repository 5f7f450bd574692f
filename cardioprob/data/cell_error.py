"""The error of a rule that knows a cell's position in its column, but not its file."""

import numpy as np


class CellError(Exception):
    """A cell that cannot be used. `reason` continues a sentence whose subject is the value."""

    def __init__(self, position: int | np.integer, reason: str) -> None:
        super().__init__(reason)
        self.position, self.reason = int(position), reason
