"""A count model's sets of named parameters: the usual one, and those of its limits."""

from dataclasses import replace

from cardioprob.design.transform import ParameterTransform
from cardioprob.models.counts.indices import INTERCEPT_COLUMN
from cardioprob.models.counts.spec import CountSpec


def list_variants(spec: CountSpec) -> tuple[str, ...]:
    """The usual parameters, "natural" ones for phi = 0, and "merged" for the mixture's limit."""
    variants = [""]
    if spec.kernel.is_eta_scaled:
        variants.append("natural")
    if spec.has_merged_limit:
        variants.append("merged")
    return tuple(variants)


def build_transform(spec: CountSpec, variant: str) -> ParameterTransform:
    """The named parameters of a variant."""
    transform, prefix = ParameterTransform.create_empty(spec), ""
    if variant and spec.kernel.is_eta_scaled:
        natural_family = spec.kernel.build_natural_family()
        transform, prefix = replace(transform, family=natural_family), "natural."
    if variant == "merged":
        transform = transform.add_coefficients(spec, 0, prefix, [INTERCEPT_COLUMN])
        transform = transform.add_coefficients(spec, 1, "limit.", spec.merged_columns)
        return transform.add_scalars(spec)
    transform = transform.add_coefficients(spec, 0, prefix)
    if spec.family.inflated:
        transform = transform.add_coefficients(spec, 1, "zero.")
    origin = spec.indices.switch_mixture(transform.origin, is_enabled=True)
    return replace(transform, origin=origin).add_scalars(spec)
