"""TLS over a Stream. A handshake costs as much as a few hundred answers, so it runs on its own thread."""

import queue
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

from fancydns.net.loop import Loop
from fancydns.net.stream import Handler, Stream

_RECORD_SIZE = 16384


class Handshakes:
    """The thread that does the handshakes' arithmetic. OpenSSL lets go of the interpreter lock meanwhile."""

    def __init__(self) -> None:
        self._steps: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="handshakes", daemon=True)

    def submit(self, step: Callable[[], None]) -> None:
        if not self._thread.is_alive():
            self._thread.start()
        self._steps.put(step)

    def _run(self) -> None:
        while True:
            self._steps.get()()


class TlsStream(Stream):
    """The client side if it has a `server_name` to verify, and else the server side."""

    def __init__(
        self,
        loop: Loop,
        sock: socket.socket,
        handler: Handler,
        context: ssl.SSLContext,
        handshakes: Handshakes,
        server_name: str | None = None,
    ) -> None:
        client = server_name is not None
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self.tls = context.wrap_bio(self._incoming, self._outgoing, not client, server_name)
        self.established = False
        self._handshakes = handshakes
        self._lent = False  # the handshake thread has the TLS state, so this one must leave it alone
        self._early = b""
        super().__init__(loop, sock, handler, connecting=client)

    def write(self, data: bytes) -> None:
        if not self.established:
            self._early += data
        elif data and not self.closed:
            with suppress(ssl.SSLError):  # the session is over, which the reading side will report
                self.tls.write(data)
            self._flush()

    def close_when_sent(self) -> None:
        if self.established and not self.closed:
            with suppress(ssl.SSLError):  # it complains that the peer has not said goodbye yet
                self.tls.unwrap()
            self._flush()
        super().close_when_sent()

    def _flush(self) -> None:
        super().write(self._outgoing.read())

    def _may_read(self) -> bool:
        return not self._lent and super()._may_read()

    def _connected(self) -> None:
        self._lend()

    def _received(self, data: bytes) -> None:
        self._incoming.write(data)
        if self.established:
            self._decrypt()
        else:
            self._lend()

    def _lend(self) -> None:
        self._lent = True
        self._watch()
        self._handshakes.submit(self._handshake_step)

    def _handshake_step(self) -> None:
        if self.closed:
            return
        failure = None
        try:
            self.tls.do_handshake()
        except OSError as error:
            failure = error.with_traceback(None)  # it would hold this frame, which holds the error
        except Exception as error:  # this thread serves every connection, so it must live on
            failure = OSError(f"the TLS handshake failed: {error!r}")
        self._loop.post(lambda: self._after_step(failure))

    def _after_step(self, failure: OSError | None) -> None:
        if self.closed:
            return
        self._lent = False
        self._flush()
        self._watch()
        if failure is None:
            self.established = True
            self.write(self._early)
            self._early = b""
            self._handler.on_connect()
            self._decrypt()
        elif not isinstance(failure, ssl.SSLWantReadError):
            self.close(failure)

    def _decrypt(self) -> None:
        pieces = []
        ended = False
        try:
            while self._incoming.pending and not ended:
                pieces.append(self.tls.read(_RECORD_SIZE))
                ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            ended = True
        except ssl.SSLError as error:
            self.close(error)
        if self._outgoing.pending:
            self._flush()
        if (data := b"".join(pieces)) and not self.closed:
            self._handler.on_data(data)
        if ended and not self.closed:
            self._end_of_input()
