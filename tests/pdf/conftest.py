import subprocess

import pytest
from required import stop_for_lack_of

from tools.chapters import ROOT


@pytest.fixture(scope="session")
def tex():
    if subprocess.run(["bash", ROOT / "tools/ensure_tex.sh", "--find"]).returncode:
        stop_for_lack_of("TeX", "bash tools/ensure_tex.sh")
