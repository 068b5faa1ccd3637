import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    f"tests.lab.{path.stem}" for path in sorted(Path(__file__).parent.glob("lab/*_fixtures.py"))
]

# The programs that the tests start would otherwise compile every module again each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "5000"))
_UNTIMED = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, database=None, **_UNTIMED)
settings.register_profile("fuzz", max_examples=_FUZZ_EXAMPLES, derandomize=False, **_UNTIMED)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so a test that skips there has not been set up right."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[-1]}"
    return report
