"""Child processes, for work that would hold the interpreter lock too long."""

import json
import os
import subprocess
import sys
from typing import Any

from fancydns import __version__

# The exit status of a child whose code is not the parent's version: the package was upgraded under a running
# resolver, and the two may not understand each other until it restarts.
WRONG_VERSION = 75

_BOOTSTRAP = f"""
import importlib, json, signal, sys
version, path, module, *args = sys.argv[1:]
sys.path[:] = json.loads(path)
for stop in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
    signal.signal(stop, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_SETMASK, ())
import fancydns
if fancydns.__version__ != version:
    print("fancy-dns was upgraded to", fancydns.__version__, "and needs a restart", file=sys.stderr)
    sys.exit({WRONG_VERSION})
sys.exit(importlib.import_module(module).main(args))
"""
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "TMPDIR", "TZ")


def spawn(
    module: str, *args: str, env: dict[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Runs `module.main(args)` in a new interpreter, which has none of our sockets, keys or variables.

    `env` adds variables, and `options` go to Popen. The child ignores the signals that a terminal or systemd
    sends to the whole group, so that the parent decides when it ends: close its standard input, or kill it.
    """
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    path = json.dumps([entry for entry in [*sys.path, _package_parent()] if entry])
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, __version__, path, module, *args],
        env=kept | (env or {}),
        umask=0o077,
        **options,
    )


def _package_parent() -> str:
    """An editable install may find the package through an import hook, which the child does not have."""
    return __file__.rsplit(os.sep, 3)[0]
