"""An S3 bucket as a blob store. Every call names its owner, since bucket names are global."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any

from pytest_uaef._util import aws
from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.files import file_errors
from pytest_uaef.store.bucket import setup_hints

_LOST_A_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


@lru_cache(maxsize=8)
def _account_of(sts: Any) -> str:
    return str(sts.get_caller_identity()["Account"])


@contextmanager
def spooled(chunks: Iterable[str]) -> Iterator[IO[bytes]]:
    """The text as a file to upload, so that a large one is never all in memory."""
    with SpooledTemporaryFile(8 << 20) as file:
        with file_errors(gettempdir()):
            for chunk in chunks:
                file.write(chunk.encode(errors="backslashreplace"))
            file.seek(0)
        yield file


class Bucket:
    """With no name, it is UAEF's default one. Nothing is asked of AWS until it is used."""

    def __init__(self, name: str | None, region: str | None, prefix: str = "") -> None:
        self._name, self._region, self._prefix = name, region, prefix

    def __str__(self) -> str:
        return f"s3://{self.name}/{self._prefix}".removesuffix("/")

    @cached_property
    def _s3(self) -> Any:
        with aws.translate_errors("S3", {}):
            return aws.shared_client("s3", self._region)

    @cached_property
    def _owner(self) -> str:
        with aws.translate_errors("The AWS store needs credentials", {}):
            return _account_of(aws.shared_client("sts", self._region))

    @property
    def name(self) -> str:
        return self._name or f"uaef-results-{self._owner}-{self._s3.meta.region_name}"

    def _explained(self) -> AbstractContextManager[None]:
        missing, forbidden = setup_hints("UAEF_S3_BUCKET", self._s3.meta.region_name)
        forbidden += f" The bucket must belong to the account {self._owner}."
        hints = {"NoSuchBucket": missing, "AccessDenied": forbidden}
        return aws.translate_errors(f"The bucket {self.name}", hints)

    @property
    def _pinned(self) -> dict[str, str]:
        return {"Bucket": self.name, "ExpectedBucketOwner": self._owner}

    def _call(self, operation: str, *expected: str, **arguments: Any) -> Any:
        with self._explained():
            return aws.call(getattr(self._s3, operation), *expected, **self._pinned, **arguments)

    def check(self) -> None:
        self._call("list_objects_v2", Prefix=self._prefix, MaxKeys=1)

    def read(self, key: str, span: tuple[int, int] | None = None) -> bytes | None:
        return self.read_tagged(key, span)[0]

    def read_tagged(
        self, key: str, span: tuple[int, int] | None = None
    ) -> tuple[bytes, str] | tuple[None, None]:
        """The bytes, and the tag that `replace` needs."""
        part = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        absent = ("NoSuchKey", "InvalidRange")
        reply = self._call("get_object", *absent, Key=self._prefix + key, **part)
        with self._explained():
            return (reply["Body"].read(), reply["ETag"]) if reply else (None, None)

    def write(self, key: str, chunks: Iterable[str]) -> None:
        with spooled(chunks) as file:
            self._call("put_object", Key=self._prefix + key, Body=file)

    def replace(self, key: str, text: str, tag: str | None) -> bool:
        """Write only if the object still has this tag or, with none, does not exist."""
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        arguments = {"Key": self._prefix + key, "Body": text.encode(), **condition}
        return self._call("put_object", *_LOST_A_RACE, **arguments) is not None

    def keys(self, folder: str) -> Iterator[str]:
        pages = self._s3.get_paginator("list_objects_v2")
        with self._explained():
            for page in pages.paginate(Prefix=self._prefix + folder, **self._pinned):
                yield from (e["Key"].removeprefix(self._prefix) for e in page.get("Contents", ()))

    def delete(self, key: str) -> None:
        self._call("delete_object", Key=self._prefix + key)
