"""`fancy-dns -check`: all that can be known without binding, writing or contacting anything."""

from collections.abc import Callable
from dataclasses import replace

from fancydns.model.problems import InvalidError, Problem
from fancydns.policy.compiler import Compiler
from fancydns.resolver.invocation import Invocation
from fancydns.server.listeners import load_certificates
from fancydns.sources.bundles import BundleSource
from fancydns.sources.inline import inline_contribution
from fancydns.sources.merge import merge
from fancydns.sources.records import RecordsFileSource


def check(invocation: Invocation) -> list[Problem]:
    """Every problem, the warnings among them."""
    try:
        loaded = invocation.load(lenient_variables=invocation.env_file is None)
    except InvalidError as error:
        return list(error.problems)
    config = loaded.config
    merged = merge(
        [inline_contribution(config, invocation.config), BundleSource(config.bundles, _ignore).current()]
    )
    problems = [*loaded.warnings, *merged.problems]
    problems += _problems_of(lambda: load_certificates(config.dns))
    if config.records_file.path:
        problems += _problems_of(lambda: RecordsFileSource(config.records_file, _ignore))

    policy = Compiler().compile(config, merged.objects, local_prefixes=())
    findings = [*merged.shadowed, *policy.shadowed]
    if not config.kubernetes.active:  # otherwise a group that is missing here may be in the cluster
        problems += [replace(problem, warning=True) for problem in policy.problems]
    return problems + [Problem(str(finding), warning=True) for finding in findings]


def _problems_of(attempt: Callable[[], object]) -> tuple[Problem, ...]:
    try:
        attempt()
    except InvalidError as error:
        return error.problems
    return ()


def _ignore() -> None:
    pass
