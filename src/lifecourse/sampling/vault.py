"""Files of unfinished work, which may hold values for each subject and are read by pickle.

So each is encrypted and signed with a key made from the work's fingerprint and a secret in the
user's own cache folder. It opens only for that user and those inputs, and no one else can
write one that opens.
"""

import base64
import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from platformdirs import user_cache_path

from lifecourse.writing import replacing


def write_encrypted(path: Path, contents: bytes, fingerprint: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_cipher(fingerprint).encrypt(contents))


def read_encrypted(path: Path, fingerprint: str) -> bytes | None:
    """None if the file is absent, damaged, or for other work."""
    try:
        return _cipher(fingerprint).decrypt(path.read_bytes())
    except (OSError, InvalidToken):
        return None


def _cipher(fingerprint: str) -> Fernet:
    return Fernet(
        base64.urlsafe_b64encode(hashlib.sha256(_secret() + fingerprint.encode()).digest())
    )


@cache
def _secret() -> bytes:
    """Where it cannot be kept, work is resumed only within this process."""
    path, fresh = user_cache_path("lifecourse") / "secret", secrets.token_bytes(32)
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as private:
                private.write(fresh)
                os.link(private.name, path)  # unlike a rename, it never replaces another's
    with suppress(OSError):
        return path.read_bytes()
    return fresh
