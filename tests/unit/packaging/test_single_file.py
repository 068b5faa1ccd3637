"""The launcher of the single-file executables, around a tiny program."""

import fcntl
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.lab.programs import ROOT

PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture
def launch(tmp_path):
    def launch(environment=None, **build):
        program = tmp_path / "program"
        facts = {"digest": "new", "pythons": [PYTHON], "machine": os.uname().machine, "program": "tiny"}
        with zipfile.ZipFile(program, "w") as archive:
            archive.write(ROOT / "packaging/single_file_main.py", "__main__.py")
            archive.writestr("build.json", json.dumps(facts | {"module": "tiny", "function": "main"} | build))
            archive.writestr("common/tiny.py", "import native\ndef main(): print(native.__file__); return 3")
            archive.writestr(f"{PYTHON}/native.py", "")
            archive.writestr("3.0/native.py", "raise ImportError")
        environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)} | (environment or {})
        return subprocess.run(
            [sys.executable, "-IS", program], env=environment, capture_output=True, text=True
        )

    return launch


def test_it_unpacks_once_and_passes_on_the_exit_status(launch, tmp_path):
    first = launch()
    unpacked = tmp_path / f".cache/fancy-dns/new-{PYTHON}/native.py"
    assert (first.returncode, first.stdout) == (3, f"{unpacked}\n")
    unpacked.write_text("print('kept')")
    assert launch().stdout.startswith("kept")


def test_with_no_usable_home_it_unpacks_in_the_temporary_directory(launch, tmp_path):
    used = Path(launch({"HOME": str(tmp_path / "missing/home")}).stdout.strip())
    assert used.parents[1] == tmp_path / f"fancy-dns-{os.geteuid()}"


@pytest.mark.parametrize("kind", ["open to others", "a link"])
def test_a_cache_that_is_not_private_is_passed_over(launch, tmp_path, kind):
    cache = tmp_path / ".cache/fancy-dns"
    cache.parent.mkdir()
    if kind == "a link":
        cache.symlink_to(tmp_path)
    else:
        cache.mkdir()
        cache.chmod(0o777)
    assert launch().stdout.startswith(f"{tmp_path}/fancy-dns-{os.geteuid()}/")


def test_a_new_version_deletes_only_old_copies_that_nothing_runs(launch, tmp_path):
    cache = tmp_path / ".cache/fancy-dns"
    for digest in ("unused", "running", "recent"):
        launch(digest=digest)
    for digest in ("unused", "running"):
        os.utime(cache / f"{digest}-{PYTHON}", (0, 0))
    running = os.open(cache / f"running-{PYTHON}", os.O_RDONLY)
    fcntl.flock(running, fcntl.LOCK_SH)
    launch()
    os.close(running)
    assert {path.name.partition("-")[0] for path in cache.iterdir()} == {"new", "recent", "running"}


@pytest.mark.parametrize(
    ("build", "message"),
    [({"pythons": ["3.0"]}, "needs python3 to be one of 3.0"), ({"machine": "vax"}, "was built for vax")],
)
def test_the_wrong_python_or_machine_is_named(launch, build, message):
    done = launch(**build)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
