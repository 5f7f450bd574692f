import numpy as np

from cardioprob.data.cohort import read_cohort
from cardioprob.design import row_order
from cardioprob.design.formula import parse_formula


def test_order_is_invariant_to_row_order_units_and_level_names(hf):
    formula = parse_formula("death ~ age + sodium + sex")
    shuffled = hf.sample(frac=1, random_state=0)
    sex = shuffled.sex.astype(str).map({"female": "z", "male": "a"})
    recoded = shuffled.assign(age=shuffled.age * 12, sex=sex, death=1 - shuffled.death)

    def sort_rows(data):
        order = row_order.find_canonical_order(read_cohort(data, formula.variables), formula)
        return hf.loc[data.index[order], ["death", "age", "sodium", "sex"]].to_numpy()

    np.testing.assert_array_equal(sort_rows(recoded), sort_rows(hf))


def test_levels_are_ranked_by_weight_then_first_appearance():
    codes, weights = np.array([2, 0, 1, 1, 3]), np.array([2.0, 2, 1, 4, 0])
    assert row_order.rank_levels_by_frequency(codes, weights).tolist() == [1, 2, 0]
