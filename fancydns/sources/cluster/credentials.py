"""Reads a kubeconfig or a pod's service account.

This does not use the kubernetes library: bad credentials must refuse the start, and a start from the
snapshot cannot wait the half second that the library takes to import.
"""

import base64
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from fancydns.model.problems import InvalidError, Problem

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_MAX_FILE_BYTES = 4 << 20


class _UnusableError(Exception):
    """Why the credentials cannot be used. The text never quotes the file, which holds secrets."""


@dataclass(frozen=True)
class Credentials:
    """Where the API server is, how to trust it, and who we are."""

    server: str
    namespace: str | None
    tls: ssl.SSLContext
    # Every file that was read, with its content then.
    files: Mapping[Path, bytes] = field(repr=False)
    token: str | None = field(default=None, repr=False)
    ca: str | None = field(default=None, repr=False)
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    # Set when the user's entry runs a plugin, which is left to the library.
    plugin_context: str | None = None

    def changed(self) -> bool:
        try:
            return any(path.read_bytes() != content for path, content in self.files.items())
        except OSError:
            return True


def load_credentials(kubeconfig: Path | None, context: str | None = None) -> Credentials:
    """From the kubeconfig, or with None from the pod's service account. Raises InvalidError."""
    try:
        return _from_kubeconfig(kubeconfig, context) if kubeconfig else _from_pod()
    except _UnusableError as error:
        where = f"{kubeconfig}: " if kubeconfig and str(kubeconfig) not in str(error) else ""
        raise InvalidError([Problem(f"no usable Kubernetes credentials: {where}{error}")]) from None


def _from_pod() -> Credentials:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise _UnusableError("this is not a pod, and neither -kubeconfig nor kubernetes.kubeconfig is set")
    files: dict[Path, bytes] = {}
    token = _token(_read(SERVICE_ACCOUNT / "token", files))
    ca = _read(SERVICE_ACCOUNT / "ca.crt", files).decode("ascii", "ignore")
    namespace = _read(SERVICE_ACCOUNT / "namespace", files).decode("ascii", "ignore").strip()
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Credentials(server, namespace or None, _tls_context(ca, verify=True), files, token, ca)


def _from_kubeconfig(path: Path, context_name: str | None) -> Credentials:
    files: dict[Path, bytes] = {}
    document = _parse(_read(path, files))
    context_name = context_name or _text(document, "current-context")
    if not context_name:
        raise _UnusableError("it has no current-context")
    context = _entry(document, "context", context_name)
    cluster = _entry(document, "cluster", _text(context, "cluster"))
    user = _entry(document, "user", _text(context, "user"))

    def content(entry: Mapping[str, Any], key: str) -> bytes | None:
        if data := _text(entry, f"{key}-data"):
            try:
                return base64.b64decode("".join(data.split()), validate=True)
            except ValueError:
                raise _UnusableError(f"{key}-data is not base64") from None
        name = _text(entry, key)
        return _read(path.parent / name, files) if name else None

    ca_bytes = content(cluster, "certificate-authority")
    ca = None if ca_bytes is None else ca_bytes.decode("ascii", "ignore")
    tls = _tls_context(ca, verify=cluster.get("insecure-skip-tls-verify") is not True)
    if certificate := content(user, "client-certificate"):
        _load_client_certificate(tls, certificate, content(user, "client-key") or b"")
    token = None
    if token_file := _text(user, "tokenFile"):
        token = _token(_read(path.parent / token_file, files))
    elif text := _text(user, "token"):
        token = _token(text.encode())
    uses_plugin = not token and bool(user.get("exec") or user.get("auth-provider"))
    if not (token or certificate or uses_plugin):
        raise _UnusableError("its user has no token, tokenFile, client certificate or exec plugin")
    if not (server := server_url(_text(cluster, "server") or "")):
        raise _UnusableError("its cluster's server must look like https://HOST:PORT")
    return Credentials(
        server=server,
        namespace=_text(context, "namespace"),
        tls=tls,
        files=files,
        token=token,
        ca=ca,
        server_name=_text(cluster, "tls-server-name"),
        proxy=_text(cluster, "proxy-url"),
        plugin_context=context_name if uses_plugin else None,
    )


def _read(path: Path, files: dict[Path, bytes]) -> bytes:
    try:
        with path.open("rb") as file:
            files[path] = file.read(_MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise _UnusableError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(files[path]) > _MAX_FILE_BYTES:
        raise _UnusableError(f"{path} is larger than {_MAX_FILE_BYTES >> 20} MB")
    return files[path]


def _parse(data: bytes) -> Mapping[str, Any]:
    try:
        document = YAML(typ="safe", pure=True).load(data)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise _UnusableError("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    if not isinstance(document, dict):
        raise _UnusableError("it is empty" if document is None else "it is not a kubeconfig")
    return document


def _text(entry: Mapping[str, Any], key: str) -> str | None:
    value = entry.get(key)
    if isinstance(value, dict | list):
        raise _UnusableError(f"{key} must be text")
    return None if value is None else str(value).strip() or None


def _entry(document: Mapping[str, Any], kind: str, name: str | None) -> Mapping[str, Any]:
    if name is None:
        raise _UnusableError(f"its context names no {kind}")
    entries = document.get(f"{kind}s")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and _text(entry, "name") == name:
            found = entry.get(kind)
            return found if isinstance(found, dict) else {}
    raise _UnusableError(f"it has no {kind} named {name!r}")


def server_url(text: str) -> str | None:
    """The URL with no final slash, or None unless it is plain https: a token is never sent in the clear."""
    try:
        parts = urlsplit(text)
        if parts.scheme == "https" and parts.hostname and parts.port != 0 and parts.username is None:
            return parts.geturl().rstrip("/")
    except ValueError:
        pass
    return None


def _token(data: bytes) -> str:
    token = data.removeprefix(b"\xef\xbb\xbf").strip()
    if not token:
        raise _UnusableError("the token is empty")
    # An HTTP library would refuse such a header by quoting it, token and all.
    if not all(0x21 <= byte <= 0x7E for byte in token):
        raise _UnusableError("the token has a space, a line break or another character that no token has")
    return token.decode()


def _tls_context(ca: str | None, verify: bool) -> ssl.SSLContext:
    # Not create_default_context: since Python 3.13 it checks so strictly that older cluster CAs fail.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif ca is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=ca)
        except (ssl.SSLError, ValueError):
            raise _UnusableError("the certificate authority is not a PEM certificate") from None
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        with _in_memory_file(certificate + b"\n" + key) as path:
            context.load_cert_chain(path, password="")
    except OSError:
        raise _UnusableError("the client certificate and key are not a matching PEM pair") from None


@contextmanager
def _in_memory_file(data: bytes) -> Iterator[str]:
    """The ssl module reads keys only from a path, and this one should not touch a disk."""
    with os.fdopen(os.memfd_create("client-key"), "wb") as file:
        file.write(data)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}"
