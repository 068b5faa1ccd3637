"""A public name may be added, but never removed or renamed."""

from fancydns import __version__
from tests.compatibility.scene import RELEASES
from tests.compatibility.surface import public_names


def test_this_version_has_its_samples():
    assert __version__ in [release.name for release in RELEASES], "run scripts/write_samples.py"


def test_every_name_that_a_release_offered_is_still_there(tmp_path):
    offered = {name for release in RELEASES for name in (release / "public.txt").read_text().splitlines()}
    gone = sorted(offered - public_names(tmp_path))
    assert not gone, "\n".join(["these were public:", *gone])
