"""Regular expressions, through RE2: matching takes linear time whatever a list holds."""

from collections.abc import Sequence
from typing import Any

from fancydns.lists import limits
from fancydns.lists.limits import ListError

_SET_BYTES = 16 * 1024 * 1024  # a ceiling for the program and its cache of states, not a reservation


def pattern_size(pattern: str) -> int:
    """The size of the compiled pattern. Raises ValueError if it is invalid, ListError if it is too large."""
    import re2

    if len(pattern) > limits.MAX_PATTERN_LENGTH:
        raise ListError(f"a regular expression is longer than {limits.MAX_PATTERN_LENGTH:,} characters")
    too_large = ListError(f"a regular expression needs more than {limits.MAX_PATTERN_SIZE:,} instructions")
    try:
        size: int = re2.compile(pattern.encode(), _options()).programsize
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if "too large" in cause:
            raise too_large from None
        raise ValueError(cause.partition(":")[0]) from None
    if size > limits.MAX_PATTERN_SIZE:
        raise too_large
    return size


class PatternSet:
    """Many valid patterns, all tried in one pass over the name."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._sets = _compile(patterns, 0)

    def matching(self, name: str) -> list[int]:
        """The positions of the patterns that match."""
        text = name.encode()
        found: list[int] = []
        for first, compiled in self._sets:
            if positions := compiled.Match(text):
                found += sorted(first + position for position in positions)
        return found


def _compile(patterns: Sequence[str], first: int) -> list[tuple[int, Any]]:
    import re2

    compiled = re2.Set.SearchSet(_options())
    for pattern in patterns:
        compiled.Add(pattern.encode())
    try:
        compiled.Compile()
    except re2.error:  # too much for one automaton
        if len(patterns) == 1:
            raise
        half = len(patterns) // 2
        return _compile(patterns[:half], first) + _compile(patterns[half:], first + half)
    return [(first, compiled)]


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # names are ASCII, and this makes smaller programs
    options.case_sensitive = False
    options.never_capture = True
    options.log_errors = False
    options.max_mem = _SET_BYTES
    return options
