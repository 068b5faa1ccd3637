"""Writes tests/compatibility/samples/VERSION, once for each release. Needs root and `make lab`."""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fancydns import __version__
from tests.compatibility.scene import SAMPLES
from tests.compatibility.surface import public_names
from tests.compatibility.writing import write_sample


def main() -> None:
    target = SAMPLES / __version__
    if target.exists():
        sys.exit(f"{target} exists, and the samples of a release never change: raise the version first")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        write_sample(scratch / "sample", scratch)
        names = sorted(public_names(scratch / "surface"))
        (scratch / "sample/public.txt").write_text("".join(f"{name}\n" for name in names))
        shutil.copytree(scratch / "sample", target)
    print(f"wrote {target}")


if __name__ == "__main__":
    main()
