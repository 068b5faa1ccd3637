"""Whatever an upstream sends on a connection, the only exception that may come of it is SessionError."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fancydns.model.config import Upstream
from fancydns.upstream.doh import open_session
from fancydns.upstream.session import FramedSession, SessionError
from fancydns.wire.query import Question

UPSTREAM = Upstream.parse("https://dns.test/dns-query")


def http2_frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


# Among the payloads: the status 200, an error code, and settings for no streams and for no window.
payloads = st.binary(max_size=12) | st.sampled_from([b"\x88", bytes(4), b"\0\3\0\0\0\0", b"\0\4\0\0\0\0"])
http2 = st.builds(http2_frame, st.integers(0, 10), st.sampled_from([0, 1, 4, 5]), st.integers(0, 3), payloads)
http1 = st.sampled_from(
    [
        *(b"HTTP/1.1 %d X\r\n" % status for status in (100, 101, 200)),
        *(b"content-length: 2\r\n", b"transfer-encoding: chunked\r\n", b"connection: close\r\n"),
        *(b"\r\n", b"0\r\n\r\n", b"ab"),
    ]
)
SESSIONS = {
    "dot": (lambda: FramedSession(len, encrypted=True), st.nothing()),
    "h2": (lambda: open_session(UPSTREAM, "h2", len), http2),
    "http/1.1": (lambda: open_session(UPSTREAM, None, len), http1),
}


@pytest.mark.fuzz
@pytest.mark.parametrize("protocol", SESSIONS)
@given(data=st.data())
def test_garbage_is_never_taken_for_a_reply(protocol, data):
    make, likely = SESSIONS[protocol]
    session = make()
    exchange = SimpleNamespace(question=Question.of("a.test", 1))
    with suppress(SessionError):
        for piece in [*data.draw(st.lists(likely | st.binary(min_size=1, max_size=4), max_size=8)), b""]:
            if session.has_room() and not (session.spent or session.over):
                session.send(SimpleNamespace(exchange=exchange, edns=True))
            assert all(isinstance(result, str) for _, result in session.receive(piece))
        for attempt in list(session.pending.values()):
            session.forget(attempt)
        assert not session.pending
