"""The nameservers that the system itself uses."""

from pathlib import Path

from fancydns.host.addresses import plain_address

RESOLV_CONF = Path("/etc/resolv.conf")
BEHIND_THE_STUB = Path("/run/systemd/resolve/resolv.conf")
STUB_ADDRESSES = ("127.0.0.53", "127.0.0.54")


def system_nameservers(resolv_conf: Path = RESOLV_CONF, behind_the_stub: Path = BEHIND_THE_STUB) -> list[str]:
    """Their addresses. systemd-resolved's stub stands for the servers behind it, as it may be asking us."""
    found = []
    for address in listed_in(resolv_conf):
        found += listed_in(behind_the_stub) if address in STUB_ADDRESSES else [address]
    return [address for address in dict.fromkeys(found) if address not in STUB_ADDRESSES]


def listed_in(path: Path) -> list[str]:
    try:
        lines = [line.split() for line in path.read_text(errors="replace").splitlines()]
    except OSError:
        return []
    return [
        words[1] for words in lines if len(words) > 1 and words[0] == "nameserver" and _is_address(words[1])
    ]


def _is_address(text: str) -> bool:
    try:
        plain_address(text)
    except ValueError:
        return False
    return True
