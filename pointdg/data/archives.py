"""Download and unpack zip archives, safely beside other processes."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock

from pointdg.data.cache import remove_partial_files, short_hash
from pointdg.errors import UserError
from pointdg.files import atomic_path

_may_download = ContextVar("may_download", default=True)


@contextmanager
def without_downloads() -> Iterator[None]:
    token = _may_download.set(False)
    try:
        yield
    finally:
        _may_download.reset(token)


def download(url: str, archive: Path, hint: str = "") -> None:
    """Fetch `url` unless `archive` exists. It appears only when it is whole."""
    if archive.exists():
        return
    if not _may_download.get():
        raise UserError(f"{archive.absolute()} is not downloaded yet. Set data.root, or start the sweep to fetch it.")
    import gdown

    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(archive.with_name(f".{archive.name}.lock")):
            if archive.exists():
                return
            remove_partial_files(archive)
            with atomic_path(archive) as scratch:
                with scratch.open("wb") as file:
                    gdown.download(url, file, use_cookies=False, timeout=30, log_messages={"output": ""})
                if not zipfile.is_zipfile(scratch):
                    raise zipfile.BadZipFile("the server sent something other than a zip file")
    except (OSError, zipfile.BadZipFile, gdown.exceptions.DownloadError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"{archive.name} was not found and could not be downloaded ({cause}).\n"
            f"Fetch {url} in a browser and save it as {archive.absolute()}, "
            f"or set data.root to the folder that holds it.{hint}"
        ) from error


def unpacked(archive: Path, cache_dir: Path) -> Path:
    """The archive's content, in the cache. A replaced archive is unpacked again."""
    status = archive.stat()
    home = cache_dir / "unpacked" / f"{archive.stem}-{short_hash(str(archive.resolve()))}"
    folder = home / short_hash(status.st_size, status.st_mtime_ns)
    if folder.is_dir():
        return folder
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{home}.lock"):
            if not folder.is_dir():
                shutil.rmtree(home, ignore_errors=True)
                _extract(archive, home / "partial")
                (home / "partial").rename(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is truncated or damaged ({error}). Delete it and fetch it again.") from error
    except OSError as error:
        raise UserError(f"Cannot unpack {archive} into {home}: {error}.") from error
    return folder


def _extract(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with zipfile.ZipFile(archive) as file:
        needed = sum(member.file_size for member in file.infolist())
        if needed > shutil.disk_usage(folder).free:
            raise OSError(f"it needs {needed >> 20} MiB of free space")
        file.extractall(folder)
