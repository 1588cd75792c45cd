"""Write a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write; on success it is flushed to disk and renamed to `path`.

    After any failure, Ctrl-C included, `path` is as it was and the temporary file is gone.
    """
    target = Path(path)
    # The same folder keeps the rename atomic; the same suffix suits writers that go by it.
    temporary = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
