"""The script that a child process runs: `child_main.py MODULE ARG...`.

After an upgrade the resolver that is still running starts the new release's copy of this file. So its name, the
two variables and the exit status for a wrong version must stay as they are.
"""

import importlib
import json
import os
import signal
import sys

VERSION_VARIABLE = "FANCYDNS_PARENT_VERSION"
PATH_VARIABLE = "FANCYDNS_PARENT_PATH"
# The exit status of a child whose code is not the parent's version: the two may not understand each other.
WRONG_VERSION = 75


def main() -> int:
    for stop in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    sys.path[:] = json.loads(os.environ[PATH_VARIABLE])

    from fancydns import __version__

    if __version__ != os.environ[VERSION_VARIABLE]:
        print(f"fancy-dns was upgraded to {__version__} and needs a restart", file=sys.stderr)
        return WRONG_VERSION
    module, *args = sys.argv[1:]
    status: int = importlib.import_module(module).main(args)
    return status


if __name__ == "__main__":
    sys.exit(main())
