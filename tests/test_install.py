"""sgdlib installs outside the checkout, into an environment that holds nothing else."""

import json
import re
import shutil
import subprocess
import sys
import venv
from importlib.metadata import version

import nbformat
import pytest

from tools.cells import code_cells
from tools.chapters import CHAPTERS, ROOT

DEPENDENCIES = {"narwhals", "numba", "numpy", "psutil", "scipy", "tqdm"}
THEIR_OWN = {"llvmlite", "colorama"}  # Numba's, and tqdm's on Windows


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def library_files(root):
    paths = root.glob("sgdlib/**/*.*")
    return {p.relative_to(root).as_posix() for p in paths if "__pycache__" not in p.parts}


def last_example(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf8"), re.DOTALL)[-1]


class Environment:
    """A new virtual environment, with these requirements installed."""

    def __init__(self, folder, *requirements):
        venv.create(folder, symlinks=sys.platform != "win32")
        self.folder = folder
        self.python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        self.pip("install", "--no-compile", *requirements)

    def pip(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        return run(*pip, *arguments, cwd=self.folder)

    def run(self, *arguments):
        return run(self.python, "-I", *arguments, cwd=self.folder)  # -I ignores PYTHONPATH


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "sgdlib", folder / "sgdlib", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for action in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "copy"]):
        run(*git, *action, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout):
    run(sys.executable, "-m", "build", cwd=checkout)
    (path,) = checkout.glob("dist/*.whl")
    return path


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.slow)])
def bare(request, checkout, tmp_path_factory):
    source = request.param
    requirement = f"git+{checkout.as_uri()}" if source == "git" else request.getfixturevalue(source)
    return Environment(tmp_path_factory.mktemp(source), requirement)


def test_the_whole_library_arrives_with_six_dependencies(bare):
    installed = {each["name"].lower() for each in json.loads(bare.pip("list", "--format=json"))}
    assert installed - THEIR_OWN == {"sgdlib", *DEPENDENCIES}
    (package,) = bare.folder.glob("[Ll]ib/**/site-packages/sgdlib")
    assert library_files(package.parent) == library_files(ROOT) >= {"sgdlib/py.typed"}


def test_the_readmes_example_prints_what_it_promises(bare):
    example = last_example("README.md")
    printed = bare.run("-c", example).splitlines()
    # Each comment gives a number to four places. A simulated one is good to about 1e-4.
    promised = re.findall(r"^print.*# \D*?(-?\d\.\d+)", example, re.MULTILINE)
    assert len(promised) == len(printed) > 0
    for line, number in zip(printed, promised):
        assert float(line.strip("[]")) == pytest.approx(float(number), abs=4e-4)


def test_the_manuals_own_problem_runs(tmp_path):
    assert 0 < float(run(sys.executable, "-c", last_example("docs/writing.md"), cwd=tmp_path)) < 1


@pytest.mark.parametrize("module, extra", [("plots", "book"), ("report",) * 2, ("pytorch",) * 2])
def test_a_missing_extra_is_named_in_one_line(bare, module, extra):
    program = f"try: import sgdlib.{module}\nexcept ImportError as error: print(error)"
    (line,) = bare.run("-c", program).splitlines()
    assert f"[{extra}]" in line


@pytest.mark.slow
def test_the_report_extra_is_enough_for_a_report(wheel, tmp_path):
    rows = [f"{x},{2 * x + (-1) ** x}" for x in range(40)]
    (tmp_path / "table.csv").write_text("\n".join(["size,price", *rows]), "utf8")
    environment = Environment(tmp_path, f"{wheel}[report]")
    environment.run("-m", "sgdlib.report", "data=table.csv", "target=price")
    assert "on 1 column of table.csv" in (tmp_path / "report.html").read_text("utf8")


@pytest.mark.slow
def test_the_book_extra_has_all_that_the_chapters_import(wheel, tmp_path):
    cells = [cell for chapter in CHAPTERS for cell in code_cells(nbformat.read(chapter, 4).cells)]
    statement = re.compile(r"^(?:from \S+ )?import (?:\([^)]+\)|.+)", re.MULTILINE)
    imports = sorted({found for cell in cells for found in statement.findall(cell.source)})
    program = "\n".join([*imports, "import sys; print(*sys.modules)"])
    # The release that the book pins, since the newest may be several GB larger.
    pin = tmp_path / "pin.txt"
    pin.write_text(f"torch=={version('torch').partition('+')[0]}", "utf8")
    loaded = Environment(tmp_path, f"{wheel}[book]", "-c", pin).run("-c", program).split()
    assert {"sgdlib.plots", "sgdlib.report", "sklearn", "torch"} <= set(loaded)
