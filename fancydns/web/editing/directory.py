"""Objects kept as bundle files in a directory that the resolvers read."""

import fcntl
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fancydns.loading.bundle import bundle_files
from fancydns.model.objects import Kind
from fancydns.model.problems import InvalidError
from fancydns.storage.atomic import atomic_write, sync_directory
from fancydns.web.editing.bundlefile import EditableFile
from fancydns.web.editing.rewrite import as_yaml
from fancydns.web.editing.store import NEW, ConflictError, Contents, Document, Stored
from fancydns.web.errors import ApiError

_MODE = 0o640  # The resolver is another user, and reads through the directory's group.


class DirectoryStore:
    where = "the bundle directory"

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._files: dict[Path, tuple[tuple[int, ...], EditableFile]] = {}

    def list(self, kind: Kind) -> Contents:
        files, unreadable = self._read()
        # Of two objects with one name, the first in path order is the one in force.
        found = {ref: stored for file in reversed(files) for ref, stored in file.objects.items()}
        return Contents([found[ref] for ref in found if ref.startswith(f"{kind.name}/")], unreadable)

    def get(self, kind: Kind, name: str) -> Stored | None:
        ref = f"{kind.name}/{name}"
        file = self._file_of(ref)
        return file.objects[ref] if file else None

    def put(self, kind: Kind, document: Document, version: str, text: str | None) -> Stored:
        name = document["metadata"]["name"]
        ref = f"{kind.name}/{name}"
        with self._locked():
            file = self._file_at(ref, version)
            path = file.path if file else self._unused_path(f"{kind.name.lower()}-{name}"[:200])
            content = file.replacing(ref, document, text) if file else as_yaml(document, text)
            # Read back first: what the resolvers would refuse must never reach the disk.
            written = EditableFile(path, content)
            self._write(path, content)
            self._files[path] = (_stamp(path), written)
        return written.objects[ref]

    def delete(self, kind: Kind, name: str, version: str) -> None:
        ref = f"{kind.name}/{name}"
        with self._locked():
            if file := self._file_at(ref, version):
                self._write(file.path, file.without(ref))

    def holds(self, source: str) -> bool:
        # A resolver in another container may have the directory under another path.
        path = Path(source.rpartition(":")[0] or source)
        moved = not os.path.lexists(path) and any(path.name == own.name for own in self._files)
        return path.is_relative_to(self._directory) or moved

    def _read(self) -> tuple[tuple[EditableFile, ...], tuple[str, ...]]:
        files, unreadable = {}, []
        with self._translated():
            paths = bundle_files(self._directory) if self._directory.exists() else []
        for path in paths:
            try:
                stamp, known = _stamp(path), self._files.get(path)
                files[path] = known if known and known[0] == stamp else (stamp, EditableFile.read(path))
            except InvalidError as error:
                unreadable.append(str(error))
            except OSError as error:
                unreadable.append(f"{path}: {error.strerror}")
        self._files = dict(files)
        return tuple(file for _, file in files.values()), tuple(unreadable)

    def _file_of(self, ref: str) -> EditableFile | None:
        return next((file for file in self._read()[0] if ref in file.objects), None)

    def _file_at(self, ref: str, version: str) -> EditableFile | None:
        file = self._file_of(ref)
        if version != (file.objects[ref].version if file else NEW):
            raise ConflictError(f"{ref} was changed by somebody else")
        return file

    def _unused_path(self, stem: str) -> Path:
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        paths = (self._directory / f"{name}.yaml" for name in names)
        return next(path for path in paths if not os.path.lexists(path))

    def _write(self, path: Path, content: str) -> None:
        if content:
            with atomic_write(path, _MODE) as file:
                file.write(content.encode())
        else:
            path.unlink()
            sync_directory(path.parent)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Against other consoles that share the directory."""
        with self._translated():
            self._directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ApiError(503, f"bundles.write_dir: {self._directory}: {error.strerror}") from None
        except InvalidError as error:
            raise ApiError(422, f"bundles.write_dir: {error}") from None


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
