"""BlockList."""

from collections.abc import Iterator
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from fancydns.model.base import Fault
from fancydns.model.fields import Interval, Many, Parsed, Text, any_case
from fancydns.model.objects.schedule import Schedule
from fancydns.model.objects.spec import ScopedSpec

Format = Literal["auto", "hosts", "domains", "adblock", "dnsmasq", "unbound", "rpz"]


def _list_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme == "file":
            usable = bool(parts.path or parts.netloc)
        else:
            usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable():
        raise ValueError("expected an https://, http:// or file: URL")
    return parts.scheme + text[len(parts.scheme) :]


class BlockListSpec(ScopedSpec):
    """A list of names to block or to allow, subscribed to or written out."""

    url: Annotated[str, Parsed(_list_url, pattern="^(https?://|file:).+")] | None = Field(
        None, description="An `https://` or `http://` URL, or `file:` for a file in `blocklist.file_dirs`."
    )
    entries: Many[Text] | None = Field(None, description="The list's lines, instead of `url`.")
    format: Annotated[Format, any_case()] = Field("auto", description="The list's syntax.")
    action: Annotated[Literal["block", "allow"], any_case()] = Field(
        "block", description="An `allow` list exempts its names from the other lists."
    )
    refresh: Interval = Field(86400.0, description="How often `url` is fetched.")
    schedule: Schedule | None = Field(None, description="When the list is in force. Unset is always.")

    def faults(self) -> Iterator[Fault]:
        if self.url is None and self.entries is None:
            yield Fault((), "needs either url or entries")
        if self.url is not None and self.entries is not None:
            yield Fault(("entries",), "give either url or entries, not both")
