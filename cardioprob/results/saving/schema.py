"""The content of a file in format 3. Files are checked against these types when written and read.

These keys are a promise to users' files, and follow no internal name. A later release may add a
`NotRequired` key. Any other change needs a new version and a step in `upgrade`.
"""

from typing import Literal, NotRequired, TypedDict

VERSION = 3

type Array = list
"""Nested lists of numbers. The reader checks their shape."""

type Level = str | int | float | bool
type Constant = Level | list[Level | None] | None


class SupportRecord(TypedDict):
    type: Literal["interval", "binary", "counts"]
    lower: float
    upper: float


class FamilyRecord(TypedDict):
    """What identifies a user's family, whose code is not saved."""

    class_name: str
    params: list[str]
    linear_params: list[str]
    support: SupportRecord
    signature: list[float]


class ModelRecord(TypedDict):
    """A public class, and the public keywords of its constructor."""

    type: str
    options: dict[str, object]
    family: NotRequired[FamilyRecord]


class ContrastRecord(TypedDict):
    contrast: str
    arguments: list[Constant]
    options: dict[str, Constant]


class ExpressionRecord(TypedDict):
    """A node of a syntax tree. `value` is a constant, or a column, operator or function name."""

    kind: Literal["column", "number", "level", "operator", "call"]
    value: str | float
    text: str
    operands: NotRequired[list["ExpressionRecord"]]
    arguments: NotRequired[list[ContrastRecord | Constant]]
    options: NotRequired[dict[str, ContrastRecord | Constant]]


class FactorRecord(TypedDict):
    name: str
    expression: ExpressionRecord


class PartRecord(TypedDict):
    """A term is a list of indices into `factors`. The intercept is the empty list."""

    terms: list[list[int]]
    offsets: list[FactorRecord]


class FormulaRecord(TypedDict):
    text: str
    outcome: FactorRecord
    factors: list[FactorRecord]
    parts: list[PartRecord]


class CategoricalInputRecord(TypedDict):
    name: str
    levels: list[Level]


class FactorCodingRecord(TypedDict):
    """`labels` are a categorical factor's levels, or the suffixes of a numeric one's columns."""

    is_categorical: bool
    labels: list[Level]


class TransformRecord(TypedDict):
    """What one call learned from the training data."""

    call: str
    spans_operand: bool
    centre: NotRequired[float | None]
    scale: NotRequired[float | None]
    ddof: NotRequired[float]
    recurrence_centres: NotRequired[list[float]]
    squared_norms: NotRequired[list[float]]
    knots: NotRequired[list[float]]
    lower_bound: NotRequired[float]
    upper_bound: NotRequired[float]
    constraints: NotRequired[list[list[float]] | None]
    is_cyclic: NotRequired[bool]


class RangeRecord(TypedDict):
    name: str
    minimum: float
    maximum: float


class ColumnRecord(TypedDict):
    name: str
    centre: float
    scale: float


class LearnedRecord(TypedDict, total=False):
    """What a model learns before it maximises its likelihood. See `model_formats`."""

    predictor_aucs: list[float]
    term_weights: list[float]
    merged_zero_columns: list[int]


class DesignRecord(TypedDict):
    categorical_inputs: list[CategoricalInputRecord]
    factor_codings: list[FactorCodingRecord]
    transforms: list[TransformRecord]
    ranges: list[RangeRecord]
    columns: list[ColumnRecord]
    learned: LearnedRecord


class OutcomeRecord(TypedDict):
    levels: list[Level]
    level_values: list[float]
    has_event: bool
    largest_code: int
    centre: float
    scale: float


class MissingCountRecord(TypedDict):
    column: str
    count: int


class MissingMarkersRecord(TypedDict):
    column: str
    markers: list[str]


class ValueLabelRecord(TypedDict):
    code: Level
    label: str


class LabelsRecord(TypedDict):
    column: str
    variable_label: str
    value_labels: list[ValueLabelRecord]


class NumericInputRecord(TypedDict):
    name: str
    minimum: float
    maximum: float
    mean: float
    sd: float
    is_binary: bool


class TrainingRecord(TypedDict):
    patient_count: int
    event_count: int | None
    dropped_row_count: int
    missing_counts: list[MissingCountRecord]
    stated_missing: list[MissingMarkersRecord]
    weights_column: str | None
    restores_decimals: bool
    labels: list[LabelsRecord]
    numeric_inputs: list[NumericInputRecord]
    notes: list[str]


class TableRecord(TypedDict):
    index_name: str | None
    index: list[str]
    columns: list[str]
    values: Array


class TablesRecord(TypedDict):
    summary: TableRecord
    effects: TableRecord
    bartlett: NotRequired[TableRecord]


class LimitRecord(TypedDict):
    parameter: str
    value: float


class DivergenceRecord(TypedDict):
    kind: Literal["linear", "nonlinear"]
    direction: Array
    span: Array


class SatterthwaiteRecord(TypedDict):
    whitening: Array
    lost_information: Array
    parameter_contrasts: Array
    parameter_dof: Array
    quadratic_form: Array
    quartic_form: Array


class RobustErrorsRecord(TypedDict):
    description: str
    withheld_parameters: list[str]
    satterthwaite: SatterthwaiteRecord | None


class StatisticsRecord(TypedDict, total=False):
    """What a model adds to its maximum. See `model_formats`."""

    residual_sum_of_squares: float
    total_sum_of_squares: float
    residual_sd: float
    ridge_penalty: float
    likelihood_ratio: float
    is_firth: bool


class BootstrapRecord(TypedDict):
    thetas: Array
    params: Array
    failure_count: int


class FitRecord(TypedDict):
    theta: Array
    covariance_factor: Array
    flat_directions: Array
    free_directions: Array
    log_likelihood: float
    parameter_count: float
    residual_dof: float
    parameterisation: str
    limits: list[LimitRecord]
    divergence: DivergenceRecord | None
    robust_errors: RobustErrorsRecord | None
    statistics: StatisticsRecord
    bootstrap: BootstrapRecord | None
    notes: list[str]


class PosteriorRecord(TypedDict):
    """`sampler_statistics` has the names of ArviZ's `sample_stats`."""

    thetas: Array
    sampler_statistics: dict[str, Array]
    log_prior: Array
    default_prior_moments: Array | None
    seed: int
    notes: list[str]


class EstimateRecord(TypedDict, total=False):
    """It has exactly one key."""

    fit: FitRecord
    posterior: PosteriorRecord


class Content(TypedDict):
    model: ModelRecord
    formula: FormulaRecord
    design: DesignRecord
    outcome: OutcomeRecord
    training: TrainingRecord
    tables: TablesRecord
    estimate: EstimateRecord
