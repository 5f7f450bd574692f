"""Run benchmarks: `python -m benchmarks` for every timing, or name the suites to run."""

import argparse
import inspect
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks import harness


def find_suites(package: str) -> list[str]:
    """The modules of a subpackage that define `run`, found without importing them."""
    directory = Path(__file__).parent / package
    names = [module.name for module in pkgutil.iter_modules([str(directory)])]
    return [name for name in names if "\ndef run(" in (directory / f"{name}.py").read_text("utf-8")]


def main() -> None:
    timings, studies = find_suites("speed"), find_suites("studies")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"timings: {timings}; studies: {studies}")
    parser.add_argument(
        "--only",
        default="",
        help="a regex for the cases of regression, counts, validation, bayes and devices",
    )
    parser.add_argument("--size", type=int, help="cohorts or replications, for a study")
    parser.add_argument("--seed", type=int, help="the seed, for a study")
    parser.add_argument("--results", type=Path, help="a file from which `search` resumes")
    parser.add_argument(
        "--peers", action=argparse.BooleanOptionalAction, help="whether `search` runs its peers"
    )
    options = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    suites, options["cases"] = options.pop("suites"), harness.CaseFilter(options.pop("only"))
    if unknown := set(suites) - {*timings, *studies}:
        parser.error(f"unknown suites {sorted(unknown)}")
    warnings.simplefilter("ignore")
    print(harness.machine())
    for suite in suites or timings:
        print(f"\n## {suite}\n", flush=True)
        package = "speed" if suite in timings else "studies"
        run = import_module(f"benchmarks.{package}.{suite}").run
        accepted = inspect.signature(run).parameters
        run(**{key: value for key, value in options.items() if key in accepted})


if __name__ == "__main__":
    main()
