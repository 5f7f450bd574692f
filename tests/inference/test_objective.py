"""Objectives whose terms involve several rows and several outcome columns."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.duration.hazard_regression import PHReg

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.inference.objective import Objective
from cardioprob.inference.row_layout import RowLayout, pack_groups
from cardioprob.likelihoods import Bernoulli
from cardioprob.models.model import Model


@dataclass(frozen=True)
class PartialLikelihood(Objective):
    """Cox's, for untied times. The outcome is the time and the status."""

    def arrange_rows(self, outcome, clusters):
        return RowLayout(np.argsort(-outcome[0]), np.array([outcome.shape[1]]))

    def compute_block_loss(self, eta, params, block):
        at_risk = jnp.cumsum(block.weights * jnp.exp(eta))
        return -jnp.sum(block.weights * block.outcome[1] * (eta - jnp.log(at_risk)))


@dataclass(frozen=True)
class MatchedLikelihood(Objective):
    """The conditional logit, for one case in each set. The outcome is the set and the status."""

    def arrange_rows(self, outcome, clusters):
        return RowLayout(np.argsort(outcome[0]), np.unique(outcome[0], return_counts=True)[1])

    def compute_block_loss(self, eta, params, block):
        totals = jax.ops.segment_sum(block.weights * jnp.exp(eta), block.groups, len(eta))
        return -jnp.sum(block.weights * block.outcome[1] * (eta - jnp.log(totals[block.groups])))


@dataclass(frozen=True)
class TwoColumnModel(Model):
    objective_type: type = Objective
    title = "Two outcome columns"

    def build_family(self, coding):
        return Bernoulli()

    def build_objective(self, spec):
        return self.objective_type(spec.family)

    def read_outcome(self, cohort, coding=None):
        return OutcomeCoding(), np.array([cohort.columns["key"], cohort.columns["status"]], float)


def read_rows(x, key, status, **options):
    columns = {"a": x[:, 0], "b": x[:, 1], "key": key, "status": status}
    return read_cohort(columns, list(columns), **options)


def test_partial_likelihood_equals_statsmodels_by_bfgs_and_nuts():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 2))
    time, status = random.exponential(np.exp(-x @ [0.7, -0.4])), random.random(300) < 0.7
    model, rows = (
        TwoColumnModel("status ~ 0 + a + b", PartialLikelihood),
        read_rows(x, time, status),
    )
    fit, expected = model.fit(rows), PHReg(time, x, status).fit()
    np.testing.assert_allclose([fit.params, fit.se], [expected.params, expected.bse], rtol=1e-6)
    assert fit.loglik == pytest.approx(expected.llf)
    with cp.sharded():
        np.testing.assert_allclose(model.fit(rows).params, expected.params, rtol=1e-6)
    posterior = model.sample(rows, draws=500, chains=2)
    np.testing.assert_allclose(posterior.params, expected.params, atol=0.2 * expected.bse.min())
    np.testing.assert_allclose(posterior.se, expected.bse, rtol=0.15)
    with pytest.raises(cp.DataError, match="PartialLikelihood lacks"):
        model.fit(rows, robust=True)

    weights = random.integers(2, size=300)
    resampled, kept = model.build_problem(rows).resample(weights), weights > 0
    params = fit.transform.constrain(model.solve(resampled).theta)
    np.testing.assert_allclose(params, PHReg(time[kept], x[kept], status[kept]).fit().params, 1e-6)


def test_grouped_likelihood_equals_statsmodels_across_blocks():
    random = np.random.default_rng(0)
    sets = random.permutation(np.repeat(np.arange(90), random.integers(2, 9, 90)))
    x = random.normal(size=(len(sets), 2))
    utility = x @ [0.7, -0.4] + random.gumbel(size=len(sets))
    status = np.array([utility[row] == utility[sets == key].max() for row, key in enumerate(sets)])
    fit = TwoColumnModel("status ~ 0 + a + b", MatchedLikelihood).fit(read_rows(x, sets, status))
    expected = ConditionalLogit(status * 1, x, groups=sets).fit(method="newton", disp=0)
    np.testing.assert_allclose([fit.params, fit.se], [expected.params, expected.bse], rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_packing_keeps_each_group_whole_and_in_order(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 4 ** (seed + 1), 60)
    order = random.permutation(sizes.sum())
    packing = pack_groups(RowLayout(order, sizes))
    np.testing.assert_array_equal(packing.sources[~packing.is_padding], order)
    np.testing.assert_array_equal(packing.sources[packing.slots], np.arange(len(order)))
    slots = packing.slots[order]
    keys = np.column_stack([slots // packing.block_size, packing.groups.ravel()[slots]])
    np.testing.assert_array_equal(np.unique(keys, axis=0, return_counts=True)[1], sizes)
