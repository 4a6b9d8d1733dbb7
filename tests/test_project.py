"""The package as people install it, and the manual's promises about it."""

import ast
import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import pbnlib as pbn

ROOT = Path(__file__).parents[1]


def test_the_readme_example_prints_what_it_says(capsys):
    code, printed = re.search(
        r"```python\n(.*?)```\s*```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S
    ).groups()
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_the_architecture_pages_learner_runs(capsys):
    page = (ROOT / "book/architecture.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert names["table"]["gap"].notna().all()


@pytest.mark.parametrize("name", [name for name in pbn.__all__ if name != "plots"])
def test_every_public_name_is_in_the_reference_and_every_function_has_an_example(name):
    assert isinstance(named := getattr(pbn, name), type) or ">>>" in named.__doc__
    assert re.search(rf"pbnlib\.{name}$", (ROOT / "book/api_details.md").read_text("utf-8"), re.M)


def test_text_files_are_given_an_encoding():
    """Windows would use its own. Ruff sees only the calls that are plainly on a ``Path``."""
    folders = ("benchmarks", "book", "coursework", "data", "pbnlib", "tests")
    unstated = [
        f"{path.relative_to(ROOT)}:{call.lineno}"
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call)
        and len(call.args) == {"read_text": 0, "write_text": 1}.get(getattr(call.func, "attr", ""))
        and "encoding" not in [keyword.arg for keyword in call.keywords]
    ]
    assert unstated == []


def test_every_requirement_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    required = chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = (ROOT / "constraints.txt").read_text("utf-8").split()
    pinned = {canonicalize_name(name): v for name, v in (pin.split("==") for pin in pins)}
    for one in map(Requirement, required):
        if one.name != "pbnlib" and not one.marker:
            assert pinned[canonicalize_name(one.name)] in one.specifier, one


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's home folder")
def test_an_install_in_which_nothing_can_be_cached_works(tmp_path):
    # Permissions do not bind root, so a file stands in the place of each folder for the cache.
    package = tmp_path / "pbnlib"
    shutil.copytree(ROOT / "pbnlib", package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if "CACHE" not in k} | {"HOME": str(home)}
    script = """
import pbnlib as pbn
net = pbn.PBN.from_rules({"A": "1"}, perturbation=0.25, noise="after")
print(pbn.steady_state(net).round(6), pbn.__file__)
"""
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert found.decode().startswith(f"[0.25 0.75] {package}")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout_without_jupyter_or_jax(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("pbnlib", "data"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source]
    subprocess.run(install, check=True, capture_output=True)
    script = """
import sys, pbnlib as pbn
everything = [getattr(pbn, name) for name in pbn.__all__]
assert len(pbn.melanoma_profiles()) == 31 and pbn.tlgl_network().n_genes == 60
assert pbn.steady_state(pbn.melanoma_pbn()).min() > 0
assert not {"jax", "gymnasium", "libsbml", "dask"} & set(sys.modules)
print(pbn.__file__)
"""
    environment = os.environ | {"PYTHONPATH": str(site)}
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert str(site) in found.decode()
    for pattern in ("pbnlib/**/*.py", "data/*.*"):
        for path in source.glob(pattern):
            assert (
                site / "pbnlib" / path.relative_to(source).as_posix().removeprefix("pbnlib/")
            ).exists()
    required = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
        "dependencies"
    ]
    assert not [name for name in required if re.match("jupyter|jax|ipy", name)]


def test_the_api_index_is_current():
    index = runpy.run_path(str(ROOT / "book/make_api.py"))["index"]()
    assert (ROOT / "book/api.md").read_text("utf-8") == index, "run book/make_api.py"


@pytest.mark.parametrize("name", [n for n in pbn.__all__ if inspect.isfunction(getattr(pbn, n))])
def test_a_public_function_describes_the_parameters_that_their_names_do_not(name):
    text, signature = inspect.getdoc(getattr(pbn, name)), inspect.signature(getattr(pbn, name))
    shared = {"net", "task", "policy", "start", "rng", "genes", "data", "path", "mdp", "condition"}
    plain = {"bits", "indices", "control", "mode", "limit", "max_iterations", "settings"}
    unclear = {own for own in signature.parameters if not own.startswith("n_")} - shared - plain
    assert unclear <= set(re.findall(r"\w+", text))
    assert signature.return_annotation is not signature.empty
