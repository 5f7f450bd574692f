"""The exceptions that cardioprob raises."""


class CardioprobError(Exception):
    """Base of every error that the package raises on purpose."""


class DataError(CardioprobError, ValueError):
    """The data, a file or an option cannot be used. The message names the cause."""


class FormulaError(CardioprobError, ValueError):
    """The formula cannot be read, or does not suit the model."""


class ConvergenceError(CardioprobError, RuntimeError):
    """The search reached neither a maximum nor a limit that can be named."""


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for outside the range of the training data."""
