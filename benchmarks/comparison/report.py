"""The comparison's tables and chart."""

from statistics import median

from benchmarks.comparison.measure import MIXED_RATE, OURS, OURS_TENFOLD, WORKLOADS
from benchmarks.comparison.servers import PEERS, version_of
from benchmarks.manual import machine, percentile, table, with_spread

SERVERS = (OURS, *PEERS)
# The most that fancy-dns should cost, as a multiple of what a peer does.
TARGETS = [
    ("cached", "Unbound", 1.2),
    ("cached", "CoreDNS", 0.5),
    ("logged", "Unbound", 2),
    ("disguised", "Unbound", 2),
    ("filtered", "Unbound", 1.3),
    ("misses", "CoreDNS", 1.5),
    ("misses", "dnsmasq", 1),
    ("tcp", "Unbound", 2),
    ("dot", "Unbound", 2),
]
_FONT = 'font-family="sans-serif" font-size="12"'
_COLOURS = dict(zip(SERVERS, ("#5b4bdb", "#8a94a6", "#aeb6c4", "#d0d5de"), strict=True))


def costs(figures, key, name):
    return [run.microseconds for run in figures.runs.get((key, name), ())]


def markdown(figures):
    keys = [key for key in WORKLOADS if costs(figures, key, OURS) and not WORKLOADS[key].rate]

    def by_server(cell):
        rows = [
            [
                WORKLOADS[key].title,
                *(cell(runs) if (runs := figures.runs.get((key, name))) else "" for name in SERVERS),
            ]
            for key in keys
        ]
        return table(["Work", *SERVERS], rows)

    versions = ", ".join(f"{name} {version_of(name)}" for name in PEERS)
    rounds = max(map(len, figures.runs.values()))
    sections = [
        f"Measured on {machine()}, beside {versions}, in {rounds} rounds.",
        "CPU time a query, in µs: the median, and the range over the rounds.",
        by_server(lambda runs: with_spread([run.microseconds for run in runs])),
        "The same as ratios, each taken within one round.",
        _targets(figures),
        "Thousands of queries a second. The load generator has one core too, and holds the fastest servers back.",
        by_server(lambda runs: with_spread([run.per_second / 1000 for run in runs], 0)),
        f"Mixed load at {MIXED_RATE:,} queries a second. Every server has the list; memory and start time are with it.",
        _mixed(figures),
        "With ten times the cached names (50,000), groups (500) and zones (1,000), in µs a query.",
        table(
            ["Work", "Usual size", "Ten times"],
            [
                [WORKLOADS[key].title, with_spread(costs(figures, key, OURS)), with_spread(tenfold)]
                for key in keys
                if (tenfold := costs(figures, key, OURS_TENFOLD))
            ],
        ),
    ]
    return "\n\n".join(sections)


def _targets(figures):
    rows = []
    for key, name, most in TARGETS:
        pairs = zip(costs(figures, key, OURS), costs(figures, key, name), strict=False)
        if ratios := [ours / theirs for ours, theirs in pairs]:
            verdict = "met" if median(ratios) <= most else "**missed**"
            rows.append([WORKLOADS[key].title, name, with_spread(ratios, 2), f"at most {most:g}: {verdict}"])
    return table(["Work", "Beside", "fancy-dns's CPU, as a multiple", "Target"], rows)


def _mixed(figures):
    rows = [
        [
            name,
            with_spread([run.microseconds for run in runs]),
            *(with_spread([percentile(run.latencies_ms, share) for run in runs], 2) for share in (0.5, 0.99)),
            f"{percentile([each for run in runs for each in run.unstalled_ms], 0.99):.2f}",
            f"{sum(run.lost for run in runs):,}",
            f"{figures.memory_mb[name]:.0f} MB",
            f"{figures.start_seconds[name]:.2f} s",
        ]
        for name in SERVERS
        if (runs := figures.runs.get(("mixed", name)))
    ]
    return table(
        ["Server", "CPU, µs", "p50, ms", "p99, ms", "p99 outside stalls, ms", "Lost", "Memory", "Start"], rows
    )


def chart(figures):
    """One group of bars for each workload, each group to its own scale."""
    parts, y = [], 44
    for key, workload in WORKLOADS.items():
        bars = {name: median(each) for name in SERVERS if (each := costs(figures, key, name))}
        if workload.rate or not bars:
            continue
        parts.append(f'<text x="16" y="{y + 12}" font-weight="bold">{workload.title}</text>')
        for name, cost in bars.items():
            width = cost / max(bars.values()) * 330
            parts.append(
                f'<rect x="260" y="{y}" width="{width:.0f}" height="15" rx="2" fill="{_COLOURS[name]}"/>'
            )
            parts.append(f'<text x="{266 + width:.0f}" y="{y + 12}">{cost:.1f} {name}</text>')
            y += 18
        y += 12
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" {_FONT}>',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="16" y="26" font-size="14">CPU time a query, in µs. Each group has its own scale.</text>',
            *parts,
            "</svg>\n",
        ]
    )
