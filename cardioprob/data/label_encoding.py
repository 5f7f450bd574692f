"""Detection of scikit-learn's recoding of y to 0 … K - 1, and recovery of the original labels.

`cross_val_predict` and the voting, stacking and bagging classifiers recode y before they call an
estimator's `fit`. That changes a model with an event, an order or counts. No API reports it, and
the codes look like any other integers, so the call stack is the only evidence.
"""

import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

type Locals = Mapping[str, Any]

# Functions that pass recoded labels to `fit`. They are on the stack in a parallel worker too.
_WORKERS: dict[str, Callable[[Locals], bool]] = {
    "_fit_and_predict": lambda variables: variables.get("method") != "predict",
    "_fit_single_estimator": lambda variables: True,
}
# Functions that recode, each with its object whose `classes_` are the original labels.
_ENCODERS: dict[str, Callable[[Locals], Any]] = {
    "cross_val_predict": lambda variables: variables.get("le"),
    "VotingClassifier.fit": lambda variables: variables.get("self"),
    "StackingClassifier.fit": lambda variables: variables.get("self"),
    "_parallel_build_estimators": lambda variables: variables.get("ensemble"),
}


class LabelEncoding(NamedTuple):
    """Whether y was recoded, and each code's label unless that is in another thread or process."""

    is_encoded: bool
    labels: np.ndarray | None


def detect_label_encoding() -> LabelEncoding:
    """How scikit-learn's functions among the callers have recoded y."""
    labels, is_unresolved = None, False
    for frame, _ in traceback.walk_stack(None):
        if not frame.f_globals.get("__name__", "").startswith("sklearn."):
            continue
        name = frame.f_code.co_qualname
        if name in _WORKERS:
            is_unresolved |= _WORKERS[name](frame.f_locals)
        elif name in _ENCODERS and hasattr(encoder := _ENCODERS[name](frame.f_locals), "classes_"):
            # An outer function's codes are an inner function's labels.
            labels = encoder.classes_ if labels is None else encoder.classes_[labels]
            is_unresolved = False
    return LabelEncoding(is_unresolved or labels is not None, None if is_unresolved else labels)
