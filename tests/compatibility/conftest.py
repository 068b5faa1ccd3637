import pytest

from tests.compatibility.scene import RELEASES, scene


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def upstream():
    with scene() as upstream:
        yield upstream
