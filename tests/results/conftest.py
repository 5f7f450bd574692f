import pytest

import cardioprob as cp


@pytest.fixture(scope="session")
def tzidp_fit(cad):
    formula = "vessels ~ log(age) * sex + C(chest_pain, contr.treatment('typical angina')) | age"
    return cp.TZIDP(formula).fit(cad)
