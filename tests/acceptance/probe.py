"""Runs on the host under test, with only the standard library, and talks to that host's own listeners."""

import http.client
import shlex
import socket
import ssl
import sys
from pathlib import Path


def tls_context():
    # The listener is reached by address, on its own host, so there is no name to check.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def connect_http(scheme, address, port):
    if scheme == "https":
        return http.client.HTTPSConnection(address, port, timeout=10, context=tls_context())
    return http.client.HTTPConnection(address, port, timeout=10)


def exchange(transport, address, port, path, query):
    if transport == "doh":
        connection = connect_http("https", address, port)
        connection.request("POST", path, query, {"Content-Type": "application/dns-message"})
        return connection.getresponse().read()
    if transport == "udp":
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as udp:
            udp.settimeout(10)
            udp.connect((address, port))
            udp.send(query)
            return udp.recv(65535)
    tcp = socket.create_connection((address, port), timeout=10)
    with tls_context().wrap_socket(tcp) if transport == "dot" else tcp as stream:
        stream.sendall(len(query).to_bytes(2, "big") + query)
        reader = stream.makefile("rb")
        return reader.read(int.from_bytes(reader.read(2), "big"))


def http_status(scheme, address, port, path, env_file, variable):
    headers = {}
    for line in Path(env_file).read_text().splitlines() if env_file else []:
        if line.startswith(f"{variable}="):
            headers["X-API-Key"] = shlex.split(line.partition("=")[2].replace("\\$", "$"))[0]
    connection = connect_http(scheme, address, port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


if __name__ == "__main__":
    job, protocol, address, port, path, *rest = sys.argv[1:]
    if job == "http":
        print(http_status(protocol, address, int(port), path, *rest))
    else:
        for query in rest:
            print(exchange(protocol, address, int(port), path, bytes.fromhex(query)).hex())
