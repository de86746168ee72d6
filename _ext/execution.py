"""Execute the chapters at build time, against today's sgdlib."""

import hashlib
import os
import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment


def key_cache_to_the_library(app: Sphinx, config: Config) -> None:
    """The cache sees only a notebook's own code, so each state of sgdlib gets a cache folder."""
    root, digest = Path(app.srcdir), hashlib.sha256()
    library = [path for kind in ("py", "js", "css") for path in root.glob(f"sgdlib/**/*.{kind}")]
    for path in sorted([*library, root / "requirements.txt"]):
        digest.update(path.read_bytes())
    cache = Path(app.outdir).parent / "executed" / digest.hexdigest()[:16]
    if not cache.exists():
        shutil.rmtree(cache.parent, ignore_errors=True)
        cache.mkdir(parents=True)
    config.nb_execution_cache_path = str(cache)


def reread_every_page(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Sphinx warns only as it reads a page, so it would forgive a fault on the second build."""
    return list(env.found_docs)


def setup(app: Sphinx) -> None:
    # The kernels inherit these: no progress bars, and each figure drawn for a phone too.
    os.environ.update(TQDM_DISABLE="1", SGDLIB_PHONE_FIGURES="1")
    app.connect("config-inited", key_cache_to_the_library)
    app.connect("env-get-outdated", reread_every_page)
