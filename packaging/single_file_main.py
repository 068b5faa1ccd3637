"""The launcher inside a single-file executable.

Python cannot import compiled extensions from a zip, so the first run unpacks the libraries into a private
cache. Python keeps its bytecode there too, and later runs start as fast as an installed copy.
"""

import contextlib
import fcntl
import importlib
import json
import os
import sys
import time
from pathlib import Path

ARCHIVE = Path(__file__).parent
PYTHON = "{}.{}".format(*sys.version_info)
KEEP_UNUSED_SECONDS = 7 * 24 * 3600


def main():
    build = json.loads(__loader__.get_data(str(ARCHIVE / "build.json")))
    program = build["program"]
    if PYTHON not in build["pythons"]:
        sys.exit(f"{program}: needs python3 to be one of {', '.join(build['pythons'])}, and it is {PYTHON}")
    if os.uname().machine != build["machine"]:
        sys.exit(f"{program}: this file was built for {build['machine']}, not {os.uname().machine}")
    library = prepare_library(program, f"{build['digest']}-{PYTHON}")
    sys.path[:] = [*sys.path[1:], str(library)]
    # Without this, ps and ss would call the process python3.
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(program)
    sys.exit(getattr(importlib.import_module(build["module"]), build["function"])())


def prepare_library(program, name):
    refusals = []
    for cache in cache_directories():
        try:
            make_private(cache)
            if not (cache / name).is_dir():
                unpack(cache, name)
                remove_unused(cache)
            mark_in_use(cache / name)
            return cache / name
        except OSError as error:
            refusals.append(f"\n  {cache}: {error.strerror or error}")
    sys.exit(f"{program}: found nowhere to unpack itself; set XDG_CACHE_HOME. Tried:{''.join(refusals)}")


def cache_directories():
    """The usual places first. A sandboxed service may be able to write only the last."""
    home = os.environ.get("HOME")
    bases = [os.environ.get("CACHE_DIRECTORY"), os.environ.get("XDG_CACHE_HOME"), home and f"{home}/.cache"]
    yield from (Path(base, "fancy-dns") for base in bases if base and base.startswith("/"))
    for base in (os.environ.get("TMPDIR") or "/tmp", "/var/tmp"):
        yield Path(base, f"fancy-dns-{os.geteuid()}").absolute()


def make_private(cache):
    """Code is run from here, so nobody else may be able to replace it, or a directory above it."""
    for parent in cache.parent.resolve().joinpath(cache.name).parents:
        if parent.exists() and parent.stat().st_uid not in (0, os.geteuid()):
            raise OSError(f"{parent} belongs to another user")
    cache.parent.mkdir(mode=0o700, exist_ok=True)
    cache.mkdir(mode=0o700, exist_ok=True)
    status = cache.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise OSError("it is not private to this user")
    if os.statvfs(cache).f_flag & os.ST_NOEXEC:
        raise OSError("it is mounted noexec")


def unpack(cache, name):
    """The directory appears whole or not at all, whatever runs beside this process or kills it."""
    import ctypes
    import tempfile
    import zipfile

    with tempfile.TemporaryDirectory(dir=cache) as scratch, zipfile.ZipFile(ARCHIVE) as archive:
        draft = Path(scratch, name)
        for member in archive.namelist():
            folder, _, path = member.partition("/")
            if folder in ("common", PYTHON):
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).touch(mode=0o600)
                (draft / path).write_bytes(archive.read(member))
        # A power cut must not leave empty files under the final name.
        descriptor = os.open(draft, os.O_RDONLY)
        ctypes.CDLL(None).syncfs(descriptor)
        os.close(descriptor)
        try:
            draft.rename(cache / name)
        except OSError:
            if not (cache / name).is_dir():
                raise


def mark_in_use(library):
    """Holds a lock for the life of the process. systemd-tmpfiles honours it too."""
    fcntl.flock(os.open(library, os.O_RDONLY), fcntl.LOCK_SH)
    with contextlib.suppress(OSError):
        os.utime(library)


def remove_unused(cache):
    """Deletes the copies of other versions that no process holds and none has started for a week."""
    import shutil

    for library in cache.iterdir():
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if time.time() - library.stat().st_mtime > KEEP_UNUSED_SECONDS:
                descriptor = os.open(library, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(library.rename(library.with_name(f"{library.name}.old")))


if __name__ == "__main__":
    main()
