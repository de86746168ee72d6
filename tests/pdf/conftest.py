import os
import subprocess

import pytest

from tools.chapters import ROOT

NO_TEX = "NO TEX: THE PDF WAS NOT TESTED. Run `bash tools/ensure_tex.sh`."


@pytest.fixture(scope="session")
def tex():
    if subprocess.run(["bash", ROOT / "tools/ensure_tex.sh", "--find"]).returncode:
        if os.environ.get("CI"):
            pytest.fail(NO_TEX, pytrace=False)
        pytest.skip(NO_TEX)


def pytest_terminal_summary(terminalreporter):
    if any(NO_TEX in str(r.longrepr) for r in terminalreporter.stats.get("skipped", [])):
        terminalreporter.section("PDF tests skipped", sep="!", red=True, bold=True)
        terminalreporter.line(NO_TEX, red=True, bold=True)
