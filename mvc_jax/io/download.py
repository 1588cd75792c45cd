"""Find a named data set's file, or download it. A file with the wrong sum is never used."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from mvc_jax.errors import InputError


@dataclass(frozen=True)
class Remote:
    """A public file: its name under the data folder, its address, and its SHA-256.

    The sum of a .gz file is that of the unpacked bytes, which survives packing it again.
    """

    name: str
    url: str
    sha256: str

    def find(self) -> Path | None:
        """The local copy, unchecked: in `MVC_DATA_DIR` if there, else among the downloads."""
        folders = [os.environ.get("MVC_DATA_DIR"), download_folder()]
        paths = [Path(folder).expanduser() / self.name for folder in folders if folder]
        return next((path for path in paths if path.is_file()), None)

    def matches(self, path: Path) -> bool:
        try:
            with gzip.open(path) if self.name.endswith(".gz") else path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return False


def download_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("mvc_jax") / "data"


def fetch(remote: Remote) -> Path:
    """The path of a verified copy of `remote`, downloaded if there is none."""
    target = download_folder() / remote.name
    local = remote.find()
    if local is not None and remote.matches(local):
        return local
    if local not in (None, target):
        raise InputError(
            f"{local} is not the published file: its SHA-256 should be {remote.sha256}. "
            "Replace or remove it, or pass its path to read it as it is."
        )
    _download(remote, target)
    return target


def _download(remote: Remote, target: Path) -> None:
    import pooch
    from requests import RequestException

    from mvc_jax.io.atomic import replacing

    advice = f"Fetch it by hand and save it as {target}, or as {remote.name} in MVC_DATA_DIR."
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        try:
            pooch.HTTPDownloader(timeout=30, chunk_size=2**16)(remote.url, str(partial), None)
        except RequestException as error:
            cause = type(error).__name__ if error.response is None else error.response.reason
            raise InputError(f"Could not download {remote.url} ({cause}). {advice}") from error
        if not remote.matches(partial):
            raise InputError(
                f"The download of {remote.url} was cut off or altered: its SHA-256 is not "
                f"{remote.sha256}. {advice}"
            )
