"""Durations: `30s`, `5m`, `24h`, `7d`, `1h30m` or plain seconds."""

import re

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LONGEST = 100 * 365 * 86400
_NUMBER = r"[0-9]+(\.[0-9]+)?"
PATTERN = rf"^({_NUMBER}|({_NUMBER}(ms|s|m|h|d|w))+)$"

_WHOLE = re.compile(PATTERN)
_PART = re.compile(r"([0-9.]+)([a-z]*)")
_UNIT_SPACING = re.compile(r"(?<=[a-z]) +| +(?=[a-z])")


def parse_duration(text: str | float) -> float:
    """Seconds. Raises ValueError."""
    if re.search(r"[0-9] *M(?![A-Za-z])", str(text)):
        raise ValueError("expected a duration with m for minutes; for a month, write 30d")
    compact = _UNIT_SPACING.sub("", str(text).strip().lower())
    if not _WHOLE.fullmatch(compact):
        raise ValueError("expected a duration such as 30s, 5m, 24h or 7d, or plain seconds")
    seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in _PART.findall(compact))
    if seconds > _LONGEST:
        raise ValueError("expected a duration of less than 100 years")
    return seconds


def format_duration(seconds: float) -> str:
    """The largest unit that gives a whole number, as in `90m`."""
    for unit in "dhm":
        if seconds and seconds % _UNITS[unit] == 0:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{seconds:f}".rstrip("0").removesuffix(".") + "s"
