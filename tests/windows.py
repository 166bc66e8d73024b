"""Windows' rules for files, imposed on this process."""

import builtins
import errno
import io
import os
import shutil
from pathlib import Path

import psutil

from regimecl.io import atomic
from regimecl.store.disk import folder


def impose(patch):
    """No file that this process has open, nor a folder that holds one, may be renamed, replaced or deleted.

    So a test plays the other program by opening a file, and a file that the package leaves open trips it too.
    """

    def refuse_if_open(*paths):
        places = [Path(os.path.realpath(path)) for path in paths]
        if any(Path(file.path).is_relative_to(place) for file in psutil.Process().open_files() for place in places):
            raise PermissionError(errno.EACCES, "Access is denied")

    def guarded(function):
        def call(*paths, **options):
            if function is rename and os.path.lexists(paths[1]):
                raise FileExistsError(errno.EEXIST, "Cannot create a file when that file already exists")
            refuse_if_open(*paths)
            return function(*paths, **options)

        return call

    def open_no_folder(path, *arguments, **options):
        if Path(path).is_dir():
            raise PermissionError(errno.EACCES, "Permission denied")
        return os_open(path, *arguments, **options)

    def open_as_windows(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *more, **options):
        if "b" not in mode:
            encoding = "cp1252" if encoding in (None, "locale") else encoding
            newline = "\r\n" if newline is None and "r" not in mode else newline
        return io_open(file, mode, buffering, encoding, errors, newline, *more, **options)

    def unsupported(path):
        raise NotImplementedError("Path.is_mount() is unsupported on this system")

    rename, os_open, io_open = os.rename, os.open, io.open
    for name in ("rename", "replace", "unlink", "remove"):
        patch.setattr(os, name, guarded(getattr(os, name)))
    patch.setattr(os, "open", open_no_folder)
    for module in (io, builtins):
        patch.setattr(module, "open", open_as_windows)
    patch.setattr(shutil, "_use_fd_functions", False)
    patch.setattr(Path, "is_mount", unsupported)
    patch.setattr(folder, "FileLock", lambda path, timeout: path.open("a"))  # the POSIX one unlinks an open probe
    patch.setattr(atomic, "PATIENCE_SECONDS", 0.1)
