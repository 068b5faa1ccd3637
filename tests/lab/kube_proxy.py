"""Stands between a client and the real API server, and misbehaves on the requests that a test picks."""

import http.client
import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FaultyProxy:
    """`fault(path)` gives None to pass a request on, or a function that answers it instead."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.fault = lambda path: None
        self.paths = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer((cluster.address, 0), _Handler)
        self._server.proxy = self
        self._server.handle_error = lambda *_: None
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
        self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.server = f"https://{cluster.address}:{self._server.server_port}"
        self.relays = set()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def redirect(self, kubeconfig):
        """Points a kubeconfig at this proxy."""
        kubeconfig.write_text(kubeconfig.read_text().replace(self.cluster.server, self.server))
        return kubeconfig

    def mute_watches(self):
        """The open watches stay open, and never say anything again."""
        for relay in list(self.relays):
            relay.muted = True

    def end_watches(self, last_words=b""):
        for relay in list(self.relays):
            relay.muted = True
            with suppress(OSError, ValueError):
                relay.wfile.write(last_words)
                relay.connection.shutdown(2)

    def close(self):
        self.closing.set()
        self.end_watches()
        self._server.shutdown()
        self._server.server_close()


def reply(status, body, missing_bytes=0):
    """A fault: this answer, which may end before its promised length."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def answer(handler):
        handler.send_response(status)
        handler.send_header("Content-Length", str(len(data) + missing_bytes))
        handler.end_headers()
        handler.wfile.write(data)

    return answer


class _Handler(BaseHTTPRequestHandler):
    muted = False

    def do_GET(self):
        proxy = self.server.proxy
        proxy.paths.append(self.path)
        if fault := proxy.fault(self.path):
            fault(self)
            return
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(proxy.cluster.ca_file)
        real = http.client.HTTPSConnection(proxy.cluster.address, proxy.cluster.port, context=context)
        try:
            real.request("GET", self.path, headers={"Authorization": self.headers["Authorization"]})
            response = real.getresponse()
            if "watch=true" in self.path:
                proxy.relays.add(self)
            self.send_response(response.status)
            self.end_headers()
            while chunk := response.read1():
                if not self.muted:
                    self.wfile.write(chunk)
            if self.muted:
                proxy.closing.wait()
        finally:
            proxy.relays.discard(self)
            real.close()

    def log_message(self, *_):
        pass
