"""AES-256-GCM for stored lines, with the user's own key or a data key from KMS."""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any

from pytest_uaef._util import aws
from pytest_uaef._util.caching import cached_property
from pytest_uaef.errors import ConfigError, StoreError
from pytest_uaef.models import to_json
from pytest_uaef.settings import Settings

SEALED = "uaef_encrypted"

_SOURCES = {"kms": "kms_key_id", "file": "key_path", "env": "key"}
_VARIABLES = [f"UAEF_ENCRYPTION_{name.upper()}" for name in _SOURCES.values()]
_NONCE = 12
_KMS_CURES = {
    "NotFound": "Check UAEF_ENCRYPTION_KMS_KEY_ID and UAEF_ENCRYPTION_KMS_REGION.",
    "InvalidCiphertext|IncorrectKey": "Set UAEF_ENCRYPTION_KMS_REGION to the key's region.",
    "AccessDenied": "Allow kms:GenerateDataKey and kms:Decrypt on the key.",
}


def is_sealed(line: str) -> bool:
    return line.startswith(f'{{"{SEALED}":')


class Cipher:
    """`on` says whether to encrypt. What was encrypted earlier is opened either way."""

    def __init__(self, settings: Settings) -> None:
        self._root, self._chosen = settings.root, settings.encryption
        self._region = self._chosen.kms_region or settings.storage.region or settings.aws.region
        named = (source for source, name in _SOURCES.items() if getattr(self._chosen, name))
        self._source: str | None = self._chosen.key_source or next(named, None)
        # CI hands over a secret that it lacks as an empty variable, which must not mean "off".
        meant = bool(self._source) or any(name in os.environ for name in _VARIABLES)
        self.on = meant if self._chosen.enabled is None else self._chosen.enabled

    def check(self) -> None:
        if self.on:
            _ = self._writing

    def seal(self, text: str) -> str:
        """The text as one line of JSON, or unchanged if encryption is off."""
        if not self.on:
            return text
        aes, label = self._writing
        nonce = os.urandom(_NONCE)
        data = nonce + aes.encrypt(nonce, text.encode(errors="backslashreplace"), None)
        return to_json({SEALED: label | {"data": b64encode(data).decode()}})

    def opened(self, line: str, place: object) -> str:
        """What `seal` was given."""
        if not is_sealed(line):
            return line
        try:
            envelope = json.loads(line)[SEALED]
        except (ValueError, RecursionError):
            envelope = None
        return self.unseal(envelope, place).decode()

    def unseal(self, envelope: Any, place: object) -> bytes:
        try:
            data = b64decode(envelope["data"])
            if "wrapped_key" in envelope:
                with aws.translate_errors(
                    f"{place} is encrypted, and KMS cannot open it", _KMS_CURES
                ):
                    key = _unwrapped(self._kms(), b64decode(envelope["wrapped_key"]))
            else:
                key = self._own_key(envelope["key_id"], place)
            aes = _aes(key)
            from cryptography.exceptions import InvalidTag

            with suppress(InvalidTag):
                return bytes(aes.decrypt(data[:_NONCE], data[_NONCE:], None))
        except (ConfigError, StoreError):
            raise
        except (KeyError, TypeError, ValueError):
            pass
        raise StoreError(f"{place}: the encrypted text was altered. Restore it from a backup.")

    @cached_property
    def _writing(self) -> tuple[Any, dict[str, str]]:
        chosen, source = self._chosen, self._source
        if source is None or not getattr(chosen, _SOURCES[source]):
            wanted = _VARIABLES[list(_SOURCES).index(source)] if source else " or ".join(_VARIABLES)
            raise ConfigError(
                f"Encryption is asked for, but its key is missing or empty. Set {wanted}, "
                "or store plain text with UAEF_ENCRYPTION_ENABLED=false."
            )
        if source != "kms":
            key = self._keys[source]
            return _aes(key), {"key_id": _key_id(key)}
        with aws.translate_errors(f"The KMS key {chosen.kms_key_id}", _KMS_CURES):
            key, wrapped = _data_key(self._kms(), chosen.kms_key_id)
        return _aes(key), {"wrapped_key": b64encode(wrapped).decode()}

    def _kms(self) -> Any:
        arn = (self._chosen.kms_key_id or "").split(":")
        return aws.shared_client("kms", arn[3] if len(arn) > 5 else self._region)

    @cached_property
    def _keys(self) -> dict[str, bytes]:
        return dict(self._given_keys())

    def _given_keys(self) -> Iterator[tuple[str, bytes]]:
        if self._chosen.key:
            yield "env", _decoded(self._chosen.key.encode(errors="replace"), "UAEF_ENCRYPTION_KEY")
        if self._chosen.key_path:
            path = self._root / os.path.expanduser(self._chosen.key_path)  # noqa: PTH111
            try:
                data = path.read_bytes()
            except OSError as error:
                raise ConfigError(f"{path}: the key cannot be read ({error.strerror}).") from None
            yield "file", data if len(data) == 32 else _decoded(data, path)

    def _own_key(self, key_id: str, place: object) -> bytes:
        known = {_key_id(key): key for key in self._keys.values()}
        if key_id not in known:
            given = f"the given key is {' or '.join(known)}" if known else "no key is given"
            raise StoreError(
                f"{place} is encrypted with the key {key_id}, and {given}. "
                "Set UAEF_ENCRYPTION_KEY or UAEF_ENCRYPTION_KEY_PATH to that key."
            )
        return known[key_id]


def _decoded(text: bytes, place: object) -> bytes:
    with suppress(ValueError):
        if len(key := b64decode(text.removeprefix(b"\xef\xbb\xbf").strip(), validate=True)) == 32:
            return key
    raise ConfigError(f"{place}: a key is 32 bytes in base64, as from `openssl rand -base64 32`.")


def _key_id(key: bytes) -> str:
    return sha256(b"uaef key id" + key).hexdigest()[:8]


def _aes(key: bytes) -> Any:
    try:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    except ImportError:
        raise ConfigError("Encryption needs a library: pip install cryptography") from None
    return AESGCM(key)


@lru_cache(maxsize=8)
def _data_key(kms: Any, key_id: str) -> tuple[bytes, bytes]:
    reply = kms.generate_data_key(KeyId=key_id, KeySpec="AES_256")
    return reply["Plaintext"], reply["CiphertextBlob"]


@lru_cache(maxsize=256)
def _unwrapped(kms: Any, wrapped: bytes) -> bytes:
    return bytes(kms.decrypt(CiphertextBlob=wrapped)["Plaintext"])
