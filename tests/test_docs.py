"""Every example in the README and the docs runs, and every link between them resolves."""

import re
import shlex
from pathlib import Path

import pytest

import cardioprob as cp
from cardioprob.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, hf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hf.to_csv("patients.csv", index=False)
    hf.to_excel("patients.xlsx", index=False)
    cp.datasets.simulated_syntax(5).to_csv("laboratory.csv", index=False)
    namespace, ran = {}, 0
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        commands = [
            shlex.split(line)
            for line in code.replace("\\\n", "").splitlines()
            if line.startswith("cardioprob ")
        ]
        for command in commands:
            main(command[1:])
        ran += language == "python" or len(commands)
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ]
