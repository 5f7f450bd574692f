import copy
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardioprob as cp
from cardioprob.design import formula, grammar
from cardioprob.results.saving.container import compute_checksum, read_file
from cardioprob.results.saving.upgrade import upgrade_content

SAVED_DIRECTORY = Path(__file__).parents[1] / "reference" / "saved"
SAVED_PATHS = sorted(SAVED_DIRECTORY.glob("format-?/*.json"))
RELEASE_OUTPUTS = json.loads((SAVED_DIRECTORY / "release-outputs.txt").read_text())
# Explanations that were added since the release. They are derived when a file is loaded.
LATER_NOTES = (
    "The zero.* terms are log odds",
    "The marginal effects of site compare",
    "An effect or contrast that depends on patients",
)
GAMMA_PATH = SAVED_DIRECTORY / "format-3" / "gamma.json"
Gamma = runpy.run_path(str(SAVED_DIRECTORY / "make.py"))["Gamma"]


def load_fixture(path):
    return cp.load(path, family=Gamma() if path.name == GAMMA_PATH.name else None)


def read_document(name):
    return json.loads((SAVED_DIRECTORY / name).read_text())


def write_with_checksum(document, path):
    checksum = compute_checksum(json.dumps(document["content"]))
    path.write_text(json.dumps(document | {"sha256": checksum}))
    return path


def list_key_paths(value, prefix):
    if isinstance(value, list):
        return {path for element in value for path in list_key_paths(element, prefix)}
    if not isinstance(value, dict) or "$float" in value:
        return {prefix}
    prefix = prefix.replace("expression.operands", "expression")
    return {path for key in value for path in list_key_paths(value[key], f"{prefix}.{key}")}


@pytest.mark.parametrize("path", SAVED_PATHS, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_files_of_every_format_open_and_save_again(path, cad, tmp_path):
    expected = json.loads((path.parent / "expected.txt").read_text())[path.stem]
    result = load_fixture(path)
    params = result.surrogate_params if isinstance(result, cp.Fit) else result.params
    assert params.to_dict() == pytest.approx(expected["params"], rel=1e-12)
    np.testing.assert_allclose(
        result.predict(cad.iloc[:3], 0.95), expected["predictions"], rtol=1e-9
    )
    result.save(tmp_path / path.name)
    assert str(load_fixture(tmp_path / path.name)) == str(result)


@pytest.mark.parametrize("name", RELEASE_OUTPUTS)
def test_format_1_file_gives_the_outputs_of_its_release(name, cad, tmp_path):
    expected = RELEASE_OUTPUTS[name]
    patients = cad.dropna(subset=["sbp", "max_heart_rate"]).iloc[::100]
    original = cp.load(SAVED_DIRECTORY / name)
    original.save(tmp_path / "upgraded.json")
    for result in (original, cp.load(tmp_path / "upgraded.json")):
        tables = {
            "predict": result.predict(patients, 0.95),
            "se": result.se.to_frame(),
            "summary": result.summary(),
            "effects": result.effects(),
        }
        for key, table in tables.items():
            pd.testing.assert_frame_equal(
                table, pd.DataFrame(**expected[key]), check_names=False, rtol=1e-6, atol=0, obj=key
            )
        # The release took finite differences, and its intervals of new effects were less accurate.
        np.testing.assert_allclose(
            result.effects(patients)["estimate"],
            pd.DataFrame(**expected["effects_in_patients"])["estimate"],
            rtol=1e-4,
        )
        notes = [note for note in result.notes if not note.startswith(LATER_NOTES)]
        assert [note.replace(", without clusters,", "") for note in notes] == expected["notes"]


def test_format_3_keys_are_pinned(tmp_path):
    """`format-3/keys.txt` lists the keys on users' disks. It may gain a line, and lose none."""
    paths = [*SAVED_DIRECTORY.glob("format-3/*.json"), SAVED_DIRECTORY / "labelled-3.json"]
    key_paths = set()
    for path in paths:
        load_fixture(path).save(tmp_path / path.name)
        text = (tmp_path / path.name).read_text()
        content = json.loads(text, parse_constant=pytest.fail)["content"]
        key_paths |= list_key_paths(content, "content")
        if path != GAMMA_PATH:  # whose signature is computed again, with rounding error
            assert content == json.loads(path.read_text())["content"]
    assert sorted(key_paths) == (SAVED_DIRECTORY / "format-3" / "keys.txt").read_text().split()


@pytest.mark.parametrize("name", ["format-1/mixture.json", "format-2/logit.json"])
def test_upgrade_does_not_modify_its_argument(name):
    content = read_file(SAVED_DIRECTORY / name)[1]
    text = json.dumps(content)
    upgrade_content(content)
    assert json.dumps(content) == text


def test_format_3_opens_without_the_formula_parser(monkeypatch):
    monkeypatch.setattr(formula, "_parse_text", None)
    monkeypatch.setattr(grammar, "expand_formula", None)
    for name in ("contrasts", "count", "ipa", "zidp"):
        path = SAVED_DIRECTORY / "format-3" / f"{name}.json"
        assert (
            cp.load(path).model.formula
            == json.loads(path.read_text())["content"]["formula"]["text"]
        )


@pytest.mark.parametrize(
    "terms",
    [
        "I((-age + 1) * +sbp / 2 - age**2) + I((age < 50) | (age >= 70) & (sbp > 1))",
        "I(age <= 60) + I(sex == 'male') + I(site != 'Cleveland') + maximum(sbp, 120)",
        "poly(age, 2, raw=True) + standardize(sbp, center=False)"
        " + C(site, contr.treatment('Switzerland'))",
        "bs(age, knots=[50, 60], degree=1) + cr(sbp, df=3, extrapolation='clip')",
    ],
)
def test_expressions_survive_a_round_trip(terms, cad, tmp_path):
    fit = cp.Linear(f"vessels ~ {terms}").fit(cad)
    fit.save(tmp_path / "fit.json")
    loaded = cp.load(tmp_path / "fit.json")
    assert loaded.model.parsed.nodes == fit.model.parsed.nodes
    pd.testing.assert_series_equal(loaded.predict(cad), fit.predict(cad), check_exact=True)
    pd.testing.assert_series_equal(loaded.model.fit(cad).params, fit.params)


def test_result_predicts_in_a_new_process_and_holds_no_rows(cad, tmp_path):
    data = cad.set_axis([f"MRN-{row}" for row in cad.index]).assign(
        age=cad.age.to_numpy() + 0.123457 * (cad.index == 9)
    )
    model = cp.Logit("left_main ~ age + sex + sbp")
    for name, result in (("fit", model.fit(data)), ("posterior", model.sample(data, draws=50))):
        result.save(tmp_path / name)
        text, loaded = (tmp_path / name).read_text(), cp.load(tmp_path / name)
        assert "MRN" not in text
        assert "123457" not in text
        assert (str(loaded), len(loaded.dropped)) == (str(result), 59)
        pd.testing.assert_frame_equal(loaded.effects(), result.effects())
        with pytest.raises(cp.DataError, match="holds no patients"):
            loaded.effects(on=1)
    script = (
        "import cardioprob as cp, sys; "
        "print(cp.load(sys.argv[1]).predict(cp.datasets.angiography())[0])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "posterior"], text=True
    )
    assert float(printed) == pytest.approx(result.predict(data).iloc[0], abs=1e-12)


def test_fit_at_a_limit_survives_a_round_trip(table1, tmp_path):
    fit = cp.TZIDP("y ~ female").fit(table1)
    fit.save(tmp_path / "fit.json")
    loaded = cp.load(tmp_path / "fit.json")
    assert (str(loaded), loaded.limits, loaded.equation()) == (str(fit), fit.limits, fit.equation())


class RenamedGamma(Gamma):
    pass


class ShiftedGamma(Gamma):
    def mean(self, eta, params):
        return super().mean(eta + 1e-4, params)


def test_user_family_survives_a_round_trip_and_may_be_renamed(cad, tmp_path):
    fit = cp.Regression("sbp ~ age + sex", Gamma()).fit(cad)
    fit.save(tmp_path / "fit.json")
    assert str(cp.load(tmp_path / "fit.json", family=Gamma())) == str(fit)
    loaded = cp.load(tmp_path / "fit.json", family=RenamedGamma())
    pd.testing.assert_frame_equal(loaded.predict(cad, 0.95), fit.predict(cad, 0.95))


@pytest.mark.parametrize(
    ("name", "family", "message"),
    [
        ("format-3/gamma.json", None, "cp.load(path, family=Gamma())"),
        ("format-3/gamma.json", Gamma, "the class Gamma, without ()"),
        ("format-3/gamma.json", ShiftedGamma(), "log_prob or mean gives other values"),
        ("format-3/gamma.json", cp.likelihoods.Gaussian(), "it has support"),
        ("format-3/count.json", Gamma(), "cp.Count, which has its own family"),
        ("format-1/logit.json", Gamma(), "cp.Logit, which has its own family"),
    ],
)
def test_missing_or_different_family_is_refused(name, family, message):
    with pytest.raises(cp.DataError, match=re.escape(message)):
        cp.load(SAVED_DIRECTORY / name, family=family)


@pytest.mark.parametrize("class_name", ["Linear", "CustomLinear"])
def test_subclass_of_a_model_is_refused_at_save(class_name, cad, tmp_path):
    fit = type(class_name, (cp.Linear,), {"__module__": __name__})("sbp ~ age").fit(cad)
    with pytest.raises(cp.DataError, match=f"your own model class {class_name}"):
        fit.save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())


def test_numpy_scalar_option_is_saved(cad, tmp_path):
    cp.Linear("sbp ~ age", ridge=np.float32(0.5)).fit(cad).save(tmp_path / "fit.json")
    assert cp.load(tmp_path / "fit.json").model == cp.Linear("sbp ~ age", ridge=0.5)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[:-200], "damaged"),
        (lambda text: text.replace('"n": 5', '"n": 6'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade cardioprob"),
        (lambda text: "age,sex\n", "no saved cardioprob result"),
        (lambda text: "[" * 100_000, "no saved cardioprob result"),
    ],
)
def test_damaged_or_newer_file_is_refused(corrupt, message, tmp_path):
    (tmp_path / "file").write_text(corrupt(SAVED_PATHS[0].read_text()))
    with pytest.raises(cp.DataError, match=message):
        cp.load(tmp_path / "file")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"value": "log"', '"value": "open"', "'open' is not allowed"),
        ('"value": "log"', '"value": "maximum"', "must have 2 operands"),
        ('"contrast": "treatment"', '"contrast": "__class__"', "contrast that is not allowed"),
        ('"df": 3', '"_state": 3', "option that is not allowed"),
        ('"df": 3', '"df": 3000000', "limit of 1,000 columns"),
        ('"has_event": false', '"has_event": 0', "outcome.has_event must have type bool"),
        ('"has_event": false, ', "", "lacks the keys ['has_event']"),
        ('"has_event"', '"extra": 1, "has_event"', "unknown keys ['extra']"),
        ('"name": "Intercept"', '"name": "Constant"', "not the columns of the formula"),
    ],
)
def test_invalid_content_is_refused_with_its_cause(old, new, message, tmp_path):
    text = (SAVED_DIRECTORY / "format-3" / "contrasts.json").read_text()
    path = write_with_checksum(json.loads(text.replace(old, new)), tmp_path / "file")
    with pytest.raises(cp.DataError, match=re.escape(message)):
        cp.load(path)


def test_formula_of_an_earlier_format_runs_no_code(tmp_path):
    document, marker_path = read_document("format-1/count.json"), tmp_path / "marker"
    document["content"]["model"]["options"]["formula"] = f"y ~ open('{marker_path}', 'w')"
    with pytest.raises(cp.DataError, match="not allowed"):
        cp.load(write_with_checksum(document, tmp_path / "file"))
    assert not marker_path.exists()


def test_random_changes_raise_only_data_error(tmp_path):
    random, refused_count = np.random.default_rng(0), 0
    documents = [json.loads(path.read_text()) for path in SAVED_PATHS if path != GAMMA_PATH]
    replacements = [None, "x", -1, 1e308, 10**30, [], {}, [[]], [1, "a"], True, float("nan")]
    for _ in range(500):
        document = copy.deepcopy(documents[random.integers(len(documents))])
        parent, key = document, "content"
        while isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.85:
            parent = parent[key]
            index = random.integers(len(parent))
            key = list(parent)[index] if isinstance(parent, dict) else index
        parent[key] = replacements[random.integers(len(replacements))]
        try:
            cp.load(write_with_checksum(document, tmp_path / "file"))
        except cp.DataError:
            refused_count += 1
    assert refused_count > 300


def test_failed_save_leaves_the_old_file(hf, tmp_path, monkeypatch):
    cp.Logit("death ~ sex").fit(hf).save(tmp_path / "fit.json")
    old_text = (tmp_path / "fit.json").read_text()

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(cp.DataError, match="No space left"):
        cp.Logit("death ~ age").fit(hf).save(tmp_path / "fit.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == [old_text]


@pytest.mark.parametrize("version", [2, 3])
def test_saved_labels_and_missing_values_still_apply(version):
    fit = cp.load(SAVED_DIRECTORY / f"labelled-{version}.json")
    assert "40 with the event (status = 0, dead)" in str(fit)
    np.testing.assert_allclose(fit.predict({"smoker": [1, 2, 9]}), [0.6, 0.2, np.nan])


@pytest.mark.parametrize("restores_decimals", [None, False, True])
def test_float32_is_read_as_it_was_in_the_saved_fit(restores_decimals, tmp_path):
    document, path = read_document("format-2/clustered.json"), tmp_path / "fit.json"
    if restores_decimals is not None:
        document["content"]["training"]["restores_decimals"] = restores_decimals
    cp.load(write_with_checksum(document, path)).save(path)
    fit, stored = cp.load(path), np.float32([1.2])
    expected_input = 1.2 if restores_decimals else float(stored[0])
    actual = fit.predict({"vessels": stored, "sex": ["female"]}).iloc[0]
    expected = fit.params["Intercept"] + fit.params["vessels"] * expected_input
    assert actual == pytest.approx(expected, rel=1e-13)
