import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel

import cardioprob as cp


def test_slopes_and_cut_points_equal_statsmodels(cad):
    peer = OrderedModel(cad["vessels"], cad[["age"]], distr="logit")
    expected = peer.fit(method="newton", disp=0).params.to_numpy()
    cuts = peer.transform_threshold_params(expected)[1:-1]
    fit = cp.Ordinal("vessels ~ age").fit(cad)
    np.testing.assert_allclose(fit.params, [expected[0], *cuts], rtol=1e-5)
