"""A scripted upstream behind TLS, whose connections a test can end or leave hanging."""

import queue
import select
import socket
import ssl
import threading
from contextlib import suppress

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11

from fancydns.net.framing import frame, split_frames
from tests.lab.ports import free_port
from tests.lab.upstream import ScriptedUpstream


class EncryptedUpstream(ScriptedUpstream):
    """`protocol` is dot, h2 or http/1.1. `address` is an item for `upstreams`."""

    def __init__(self, protocol, authority, certificate, *lines):
        super().__init__(*lines)
        self.tls_port = free_port()
        place = f"127.0.0.1:{self.tls_port}"
        url = f"tls://{place}" if protocol == "dot" else f"https://{place}/dns-query"
        self.address = {"address": url, "server_name": "dns.test", "ca_file": str(authority.ca_file)}
        self.status = 200
        self.replies_per_connection = None
        self.sessions = []
        self._protocol = protocol
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.set_alpn_protocols([protocol])
        self.use_certificate(certificate or authority.issue())
        listener = socket.create_server(("127.0.0.1", self.tls_port))
        self._connections.append(listener)
        threading.Thread(target=self._accept_tls, args=(listener,), daemon=True).start()

    def use_certificate(self, certificate):
        self._context.load_cert_chain(*certificate)

    def tell_sessions(self, order):
        """`close`, `goodbye` (a GOAWAY, in HTTP/2) or `hang`, for those that are open now."""
        for session in self.sessions:
            session.order = order

    def close(self):
        self.tell_sessions("close")
        super().close()

    def _accept_tls(self, listener):
        with suppress(OSError):
            while True:
                sock, peer = listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve_tls, args=(sock, peer), daemon=True).start()

    def _serve_tls(self, sock, peer):
        """Only this thread touches the connection; the scripts' threads hand it their replies."""
        failures = (OSError, h11.ProtocolError, h2.exceptions.H2Error)
        with suppress(*failures), self._context.wrap_socket(sock, server_side=True) as tls:
            session = {"dot": _Dot, "h2": _Http2, "http/1.1": _Http1}[self._protocol]()
            self.sessions.append(session)
            replies, sent = queue.SimpleQueue(), 0
            while session.order != "close" and sent != self.replies_per_connection:
                if not replies.empty():
                    tls.sendall(session.reply(*replies.get(), self.status))
                    sent += 1
                elif select.select([tls], [], [], 0.002)[0]:
                    if not (data := tls.recv(65536)):
                        return
                    if session.order == "goodbye":
                        tls.sendall(session.goodbye())
                        return
                    for token, query in [] if session.order else session.read(data, tls.sendall):
                        send = lambda wire, token=token: replies.put((token, wire))  # noqa: E731
                        threading.Thread(
                            target=self._answer, args=(query, True, peer, send), daemon=True
                        ).start()
            tls.shutdown(socket.SHUT_WR)
            while tls.recv(65536):  # closing with unread data would reset the connection
                pass


class _Session:
    order = None

    def goodbye(self):
        return b""


class _Dot(_Session):
    _unread = b""

    def read(self, data, _send):
        messages, self._unread = split_frames(self._unread + data)
        return [(None, message) for message in messages]

    def reply(self, _token, wire, _status):
        return frame(wire)


class _Http1(_Session):
    def __init__(self):
        self._http = h11.Connection(h11.SERVER)

    def read(self, data, _send):
        self._http.receive_data(data)
        events = iter(self._http.next_event, h11.NEED_DATA)
        return [(None, bytes(event.data)) for event in events if isinstance(event, h11.Data)]

    def reply(self, _token, wire, status):
        head = h11.Response(status_code=status, headers=[("content-type", "application/dns-message")])
        data = b"".join(map(self._http.send, (head, h11.Data(wire), h11.EndOfMessage())))
        self._http.start_next_cycle()
        return data


class _Http2(_Session):
    def __init__(self):
        self._http = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self._http.initiate_connection()

    def read(self, data, send):
        bodies = [
            event for event in self._http.receive_data(data) if isinstance(event, h2.events.DataReceived)
        ]
        for body in bodies:
            self._http.acknowledge_received_data(body.flow_controlled_length, body.stream_id)
        send(self._http.data_to_send())
        return [(body.stream_id, body.data) for body in bodies]

    def reply(self, stream, wire, status):
        self._http.send_headers(
            stream, [(":status", str(status)), ("content-type", "application/dns-message")]
        )
        for at in range(0, len(wire), 16384):
            self._http.send_data(stream, wire[at : at + 16384])
        self._http.end_stream(stream)
        return self._http.data_to_send()

    def goodbye(self):
        self._http.close_connection()
        return self._http.data_to_send()
