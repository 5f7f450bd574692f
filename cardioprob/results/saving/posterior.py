"""The record of posterior draws."""

from cardioprob.bayes.sample import Sample
from cardioprob.results.saving.schema import PosteriorRecord
from cardioprob.results.saving.schema_check import decode_array


def encode_sample(sample: Sample) -> PosteriorRecord:
    """The draws and the sampler's statistics, without the prior."""
    moments = sample.default_moments
    return {
        "thetas": sample.thetas.tolist(),
        "sampler_statistics": {name: values.tolist() for name, values in sample.statistics.items()},
        "log_prior": sample.log_prior.tolist(),
        "default_prior_moments": None if moments is None else moments.tolist(),
        "seed": int(sample.seed),
        "notes": list(sample.notes),
    }


def decode_sample(record: PosteriorRecord, size: int) -> Sample:
    """A sample whose thetas have length `size`."""
    thetas = decode_array(record["thetas"], None, None, size)
    shape, moments = thetas.shape[:2], record["default_prior_moments"]
    statistics = record["sampler_statistics"].items()
    return Sample(
        thetas=thetas,
        statistics={name: decode_array(values, *shape) for name, values in statistics},
        log_prior=decode_array(record["log_prior"], *shape),
        seed=record["seed"],
        notes=tuple(record["notes"]),
        default_moments=None if moments is None else decode_array(moments, 2, None),
    )
