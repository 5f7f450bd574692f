import cardioprob as cp
from cardioprob.results.result import Result


def test_result_classes_have_one_base_each():
    for model in (cp.Linear, cp.IPA, cp.Logit, cp.Fuzzy, cp.Count, cp.Ordinal):
        for result_type in (model.fit_type, model.posterior_type):
            assert all(len(base.__bases__) == 1 for base in result_type.__mro__[:-1])
            added = {name for name in vars(result_type) if not name.startswith("_")}
            assert all(getattr(result_type, name).__doc__ for name in added - set(dir(Result)))
