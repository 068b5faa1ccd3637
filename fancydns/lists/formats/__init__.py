"""One parser for each list format.

A parser takes one line, with no space round it, and returns the rules in it, or raises SkippedLineError.
When in doubt it skips: a line never blocks more than it says, and never redirects.
"""
