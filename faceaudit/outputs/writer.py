"""Writes the files that `--out` names, without destroying a user's data."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from faceaudit.exceptions import InputError
from faceaudit.lib.home import PRIVATE_FILE_MODE
from faceaudit.lib.storage import open_atomic
from faceaudit.lib.text import format_truncated_list
from faceaudit.outputs import protected_paths
from faceaudit.outputs.records import compute_file_digest, is_unchanged_output, read_record, write_record

# The umask applies to it.
DEFAULT_FILE_MODE = 0o666


class OutputWriter:
    """Replaces a file only if it is empty, or if a command wrote it and it is unchanged, or with `force`.

    It never replaces one of `input_paths`, an image in the directory or ZIP file `images_path`, an image that was
    imported in place, or the installation's data. Call `check_paths` before any slow work. Each write checks again.
    """

    def __init__(
        self, *, force: bool = False, input_paths: Iterable[Path | None] = (), images_path: Path | None = None
    ) -> None:
        self._force = force
        self._input_paths = [path for path in (*input_paths, images_path) if path]
        self._images_path = images_path
        # Keyed by path, size, mtime and ctime, so that the second check does not read a large file again.
        self._digests: dict[tuple[Path, int, int, int], str] = {}

    def check_paths(self, *paths: Path) -> None:
        """Raise `InputError` unless each of `paths` may be written. Nothing is created or changed."""
        paths = tuple(path for path in paths if not is_stream(path))
        protected_paths.check_outside_installation(paths)
        for path in paths:
            _check_writable(path)
        existing_paths = [path for path in paths if path.exists()]
        self._check_not_inputs(existing_paths)
        if self._force:
            return
        conflicting_paths = [
            path for path in existing_paths if path.stat().st_size and self._get_digest(path) not in read_record(path)
        ]
        if conflicting_paths:
            subject = "it, or it has" if len(conflicting_paths) == 1 else "them, or they have"
            raise InputError(
                f"--out would replace {format_truncated_list(conflicting_paths)}. This installation of faceaudit did "
                f"not write {subject} changed since. Choose another --out, or add --force."
            )

    @contextmanager
    def open_file(self, path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
        """Open `path` for an atomic write, or directly if it is a stream. `private` makes it owner-only."""
        self.check_paths(path)
        with self._open_checked_file(path, private=private) as file:
            yield file

    def write_file(self, path: Path, chunks: Iterable[bytes], *, private: bool = False) -> None:
        with self.open_file(path, private=private) as file:
            file.writelines(chunks)

    def write_directory(self, directory: Path, names: Sequence[str], read_content: Callable[[str], bytes]) -> None:
        """Write the relative paths `names`, and delete the previous call's other files in `directory`, if unchanged."""
        self.check_paths(*(directory / name for name in names))
        for name in read_record(directory):
            if name not in names:
                self._delete_unchanged_output(directory / name)
        write_record(directory, list(names))
        for name in names:
            with self._open_checked_file(directory / name, private=False) as file:
                file.write(read_content(name))

    def _check_not_inputs(self, existing_paths: list[Path]) -> None:
        protected_paths.check_not_inputs(existing_paths, self._input_paths)
        if self._images_path and self._images_path.is_dir():
            protected_paths.check_not_input_images(existing_paths, self._images_path)
        paths_by_digest = defaultdict(list)
        for path in existing_paths:
            paths_by_digest[self._get_digest(path)].append(path)
        protected_paths.check_not_imported_in_place(paths_by_digest)

    def _get_digest(self, path: Path) -> str:
        stat_result = path.stat()
        key = path, stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ctime_ns
        if key not in self._digests:
            self._digests[key] = compute_file_digest(path)
        return self._digests[key]

    @contextmanager
    def _open_checked_file(self, path: Path, *, private: bool) -> Iterator[IO[bytes]]:
        if is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        mode = PRIVATE_FILE_MODE if private else DEFAULT_FILE_MODE
        if path.exists() and not private:
            mode = stat.S_IMODE(path.stat().st_mode)
        with open_atomic(path, mode) as file:
            yield file
            file.flush()
            digest = compute_file_digest(Path(file.name))
            # Both versions are recorded during the rename, so a process that is killed there can be run again.
            write_record(path, [*read_record(path), digest])
        write_record(path, [digest])

    def _delete_unchanged_output(self, path: Path) -> None:
        if path.is_symlink() or not is_unchanged_output(path):
            return
        try:
            self._check_not_inputs([path])
        except InputError:
            return
        path.unlink()
        write_record(path, [])


def is_stream(path: Path) -> bool:
    """Return whether `path` is a character device or a pipe, such as /dev/stdout."""
    return path.is_char_device() or path.is_fifo()


def _check_writable(path: Path) -> None:
    try:
        # Unlike `exists`, this raises for a name that is too long, a symbolic link loop, or a parent that is a file.
        mode = path.stat().st_mode
    except FileNotFoundError:
        pass
    except NotADirectoryError:
        file_path = next(parent for parent in path.resolve().parents if parent.exists())
        raise InputError(
            f"{path} cannot be written: {file_path} is a file, not a directory. Choose another --out."
        ) from None
    else:
        if not stat.S_ISREG(mode):
            raise InputError(
                f"{path} is {'a directory' if stat.S_ISDIR(mode) else 'not a file'}. Choose another --out."
            )
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not os.access(directory, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written: the directory {directory} is not writable.")
