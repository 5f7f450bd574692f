import io
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cardioprob as cp
from cardioprob.cli import main
from cardioprob.cli.arguments import FileOptions
from cardioprob.cli.messages import translate_options
from cardioprob.cli.output import format_json
from cardioprob.data.table import MissingValues


@pytest.fixture
def export_path(hf, tmp_path):
    """The heart-failure cohort as a European spreadsheet exports it."""
    table = hf.assign(
        id="=A" + hf.index.astype(str), sodium=hf.sodium / 10, sex=hf.sex.str.upper()
    ).rename(columns=str.upper)
    path = tmp_path / "export.csv"
    path.write_text(
        "Klinikum Süd\n\n" + table.to_csv(sep=";", decimal=",", index=False), encoding="cp1252"
    )
    return str(path)


def test_fit_save_and_predict(export_path, hf, tmp_path, capsys):
    formula, model_path = "death ~ age + sodium + sex", str(tmp_path / "model.json")
    expected = cp.Logit(formula).fit(hf)
    main(["fit", export_path, formula, "--model", "logit", "--json", "--save", model_path])
    record = json.loads(capsys.readouterr().out)
    assert (record["n"], record["event"]) == (299, 1)
    assert record["loglik"] == pytest.approx(expected.loglik)
    assert record["summary"]["age"]["estimate"] == pytest.approx(expected.params["age"])
    main(["predict", model_path, export_path, "--interval", "0.95", "--keep", "id"])
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(
        rows[["estimate", "lower", "upper"]], expected.predict(hf, 0.95), rtol=1e-6
    )
    assert rows["id"][0] == "'=A0"
    assert cp.Logit(formula).fit(export_path).loglik == pytest.approx(expected.loglik)


def test_prediction_ignores_letter_case_in_file(export_path, hf):
    fit = cp.Logit("death ~ age + sex").fit(hf)
    np.testing.assert_allclose(fit.predict(export_path), fit.predict(hf))


def test_notes_go_to_standard_error(export_path, capsys):
    main(
        [
            "fit",
            export_path,
            "death ~ high(age)",
            "--model",
            "fuzzy",
            "--weighting",
            "equal",
            "--bayes",
        ]
    )
    out, err = capsys.readouterr()
    assert "R-hat" in out
    assert "Note:" not in out
    assert "Note: Knots" in err


def test_study_writes_html_report(export_path, hf, tmp_path, capsys):
    report = ["--report", str(tmp_path / "page.html")]
    main(["study", "risk-stratification", export_path, "death ~ high(age)", *report])
    area = roc_auc_score(hf["death"], hf["age"])
    assert re.search(rf"^age +{area:.3f} ", capsys.readouterr().out, re.MULTILINE)
    assert "299 patients" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_syntax_scores_match_simulated_values(tmp_path, capsys):
    data = cp.datasets.simulated_syntax(9, noise=0)
    data.to_excel(tmp_path / "patients.xlsx", index=False)
    main(["syntax", str(tmp_path / "patients.xlsx"), "--extrapolate"])
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(capsys.readouterr().out))["score"], data["syntax"]
    )


def test_syntax_combines_shared_and_per_column_missing_values(tmp_path, capsys):
    data = cp.datasets.simulated_syntax(9, noise=0)
    data.loc[0, "map"], data.loc[1, "age"], data.loc[2, "age"] = 999, 999, 0
    path = tmp_path / "patients.csv"
    data.to_csv(path, index=False)
    main(["syntax", str(path), "--extrapolate", "--missing", "999", "--missing", "age=0"])
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))["score"]
    np.testing.assert_allclose(scores, [np.nan, np.nan, np.nan, *data["syntax"][3:]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit FILE death~agee --model logit", "Did you mean 'AGE'"),
        ("fit FILE death~ --model probit", "no model 'probit'"),
        ("fit FILE death~age+ --model logit", "Cannot read the formula"),
        ("fit FILE death~age --model logit --upper 3", "--upper does not apply"),
        ("fit FILE death~age --model logit --save FILE", "is a data file"),
        ("fit FILE death~age", "--model"),
        ("fit FILE death~age --model tzidp --upper 3.5", "expected an integer; got '3.5'"),
        ("fit FILE death~age --model tzidp --upper none", "expected an integer; got 'none'"),
        ("fit FILE death~age --model tzidp --truncate none", '"none" for --truncate'),
        ("fit FILE death~age --model logit --bayes --draws 10.5", "--draws: expected an integer"),
        ("fit FILE death~age --model logit --draws 1000", "--draws applies only with --bayes"),
        ("fit FILE death~age --model logit --seed 0", "--seed applies only with --bayes"),
        ("fit FILE death~age --model logit --event none", "'none' never occurs"),
        ("study vessel_counts FILE death~age --upper 2.5", "--upper: expected an integer"),
        ("demo --seed 0.5", "--seed: expected an integer"),
        ("fit absent.csv death~age --model logit", "absent.csv"),
        ("predict FILE FILE", "no saved cardioprob result"),
        ("study ipa FILE sodium~age --holdout 2", "at least two patients"),
        ("syntax FILE", "needs the column 'map'"),
    ],
)
def test_user_error_prints_one_message(arguments, message, export_path, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([export_path if word == "FILE" else word for word in arguments.split()])
    out, err = capsys.readouterr()
    assert exit_info.value.code in (1, 2)
    assert not out
    assert message in err


def test_help_imports_neither_jax_nor_pandas():
    script = """
import sys
from cardioprob.cli import main
main(["fit", "--help"])
print({"jax", "numpy", "pandas"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert "--bayes" in printed
    assert printed.endswith("set()\n")


def test_demo_posteriors_converge(capsys):
    main(["demo"])
    out = capsys.readouterr().out
    assert out.count(", 0 divergences") == 4
    r_hats = [float(value) for value in re.findall(r"(\d\.\d{3}) +\d{3,5}$", out, re.MULTILINE)]
    assert len(r_hats) > 25
    assert max(r_hats) < 1.01


def test_predictions_keep_identifiers_and_line_numbers(hf, tmp_path, capsys):
    cp.Logit("death ~ age").fit(hf).save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("mrn,age\n000123,60\n0123,70\n,\n12E3,80\n")
    main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), "--keep", "mrn"])
    rows = [line.split(",")[:2] for line in capsys.readouterr().out.splitlines()]
    assert rows == [["line", "mrn"], ["2", "000123"], ["3", "0123"], ["5", "12E3"]]


def test_saving_never_replaces_a_data_file(export_path, hf):
    with pytest.raises(cp.DataError, match="is a data file"):
        cp.Logit("death ~ age").fit(hf).save(export_path)
    assert len(cp.read_table(export_path)) == 299


def test_numeric_codes_in_file_stay_distinct(hf, tmp_path):
    codes = {
        "icd": ["410.1", "410.10", "410.9"],
        "stage": ["1", "2", "3a"],
        "nyha": ["I", "II", "III"],
        "n": [1, 2, 3],
    }
    data = hf.assign(
        **{
            name: np.random.default_rng(len(name)).choice(values, 299)
            for name, values in codes.items()
        }
    )
    path, model = tmp_path / "codes.csv", cp.Logit("death ~ C(icd) + C(stage) + nyha + C(n)")
    data.to_csv(path, index=False)
    fit = model.fit(data)
    pd.testing.assert_series_equal(model.fit(path).params, fit.params)
    subset = data.query("stage != '3a' and icd == '410.10'")
    subset.assign(nyha=subset.nyha.str.lower(), n="0" + subset.n.astype(str)).to_csv(
        path, index=False
    )
    np.testing.assert_allclose(fit.predict(path), fit.predict(subset))
    assert cp.Ordinal("nyha ~ age").fit(data).params.index[-1] == "cut.II|III"


def test_corrected_column_is_accepted(hf, tmp_path):
    hf.assign(trop=np.where(hf.index % 3, "0.2", "<0.01")).to_csv(tmp_path / "lab.csv", index=False)
    table = cp.read_table(tmp_path / "lab.csv")
    with pytest.raises(cp.DataError, match=r"line 2.*'<0\.01'"):
        cp.Logit("death ~ trop").fit(table)
    table["trop"] = np.where(table["trop"] == "<0.01", "undetectable", "detectable")
    assert cp.Logit("death ~ trop").fit(table).n == 299


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_to_a_full_disk_gives_one_message(export_path, tmp_path):
    command = [
        sys.executable,
        "-m",
        "cardioprob",
        "fit",
        export_path,
        "sodium~age",
        "--model",
        "linear",
    ]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with open("/dev/full", "w") as full:
        process = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, text=True, env=environment
        )
    assert process.returncode == 1
    assert process.stderr == "Error: Cannot write the output: No space left on device.\n"


def test_kept_columns_and_predictions_come_from_one_sheet(hf, tmp_path, capsys):
    fit = cp.Logit("death ~ age").fit(hf)
    fit.save(tmp_path / "model.json")
    second = pd.DataFrame({"id": ["a", "b"], "age": [80, 85]})
    with pd.ExcelWriter(tmp_path / "two.xlsx") as workbook:
        pd.DataFrame({"age": [50, 55]}).to_excel(workbook, sheet_name="first", index=False)
        second.to_excel(workbook, sheet_name="second", index=False)
    main(["predict", str(tmp_path / "model.json"), str(tmp_path / "two.xlsx"), "--keep", "id"])
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert rows["id"].tolist() == ["a", "b"]
    np.testing.assert_allclose(rows["estimate"], fit.predict(second))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a file that can be read only once")
@pytest.mark.parametrize(
    "arguments",
    [
        "fit FILE syntax~age --model linear",
        "predict MODEL FILE --keep age --interval 0.9",
        "syntax FILE --keep age --extrapolate",
    ],
)
def test_each_command_reads_its_file_once(arguments, tmp_path, capsys):
    data = cp.datasets.simulated_syntax(9)
    cp.Linear("syntax ~ age").fit(data).save(tmp_path / "model.json")
    read_end, write_end = os.pipe()
    with open(write_end, "w") as stream:
        data.to_csv(stream, index=False)
    paths = {"FILE": f"/dev/fd/{read_end}", "MODEL": str(tmp_path / "model.json")}
    main([paths.get(word, word) for word in arguments.split()])
    os.close(read_end)
    out = capsys.readouterr().out
    if arguments.startswith("fit"):
        assert "9 patients" in out
    else:
        np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["age"], data["age"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "give --missing '>89' to leave"),
        (["--missing", ">89"], "Give --missing sodium=-99 if it is, or --missing sodium= to keep"),
        (["--missing", ">89", "--missing", "-99"], "294 patients"),
        (["--missing", "age=>89", "--missing", "sodium="], "298 patients"),
        (["--missing", ">89", "--missing", ""], "298 patients"),
        (["--missing", "age=>89", "--missing", ""], "298 patients"),
        (["--missing", ">89", "--missing", "age=0"], "Give --missing sodium=-99 if it is"),
        (["--missing", ">89", "--missing", "agee=0"], "no column 'agee'"),
    ],
)
def test_missing_option_declares_missing_values(hf, tmp_path, capsys, options, expected):
    path = tmp_path / "patients.csv"
    hf.assign(age=[">89", *hf.age[1:]], sodium=[*hf.sodium[:-4], *[-99] * 4]).to_csv(path)
    with suppress(SystemExit):
        main(["fit", str(path), "death ~ age + sodium", "--model", "logit", *options])
    assert expected in "".join(capsys.readouterr())


def test_missing_option_reads_bounds_as_values(tmp_path):
    (tmp_path / "patients.csv").write_text("age\n>=90\n")
    options = FileOptions(missing=[">=90", "<=5", "age=>=85"])
    missing = options.load_table(tmp_path / "patients.csv", ["age"]).missing
    assert missing == MissingValues((">=90", "<=5"), {"age": (">=85",)})


def test_messages_use_command_line_spelling():
    message = "Pass event= or missing={'pr': [999, '>89']}."
    assert translate_options(message) == "Pass --event or --missing pr=999 --missing 'pr=>89'."


def test_json_has_null_for_infinite_estimates():
    fit = cp.Logit("death ~ age").fit({"death": [0, 0, 0, 1, 1, 1], "age": [1, 2, 3, 4, 5, 6]})
    record = json.loads(format_json(fit))
    assert record["summary"]["age"]["estimate"] is None
    assert "age" in record["limits"]


def test_predict_flags_rows_with_any_extrapolated_covariate(hf, tmp_path, capsys):
    cp.Logit("death ~ age + sodium").fit(hf).save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("age,sodium\n60,137\n25,137\n")
    main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv")])
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert rows["extrapolated"].tolist() == [False, True]
