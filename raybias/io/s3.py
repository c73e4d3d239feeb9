"""Objects on S3, or on any server that speaks its protocol, with as much of `pathlib.Path` as we use."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from raybias.errors import InputError, one_line

# What the AWS client reads, and so what a worker needs from the driver.
VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_DEFAULT_REGION",
)
_URI = re.compile(r"s3://([\w.-]+)(?:/([^?]*))?")


@dataclass(frozen=True)
class S3Path:
    """Every failure is an `OSError`. An object appears whole or not at all; a folder is a shared prefix."""

    bucket: str
    key: str = ""

    @classmethod
    def parse(cls, uri: str) -> Self:
        found = _URI.fullmatch(uri)
        if not found:  # and not quoted, since what is wrong with it may be a key
            raise InputError(
                "storage is a path or s3://BUCKET/FOLDER, with no key or query in it; "
                "keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and another server in AWS_ENDPOINT_URL"
            )
        return cls(found[1], "/".join(filter(None, (found[2] or "").split("/"))))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(self.bucket, self._prefix + name)

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2] or self.bucket

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.bucket, self.key.rpartition("/")[0])

    def resolve(self) -> Self:
        return self

    def exists(self) -> bool:
        return self.is_dir() or self.is_file()

    def is_dir(self) -> bool:
        return next(self._listing(self._prefix), None) is not None

    def is_file(self) -> bool:
        # A listing, because a refused HEAD request does not say whether the bucket or the key is at fault.
        return bool(self.key) and next(self._listing(self.key, "/"), None) == self.key

    def iterdir(self) -> Iterator["S3Path"]:
        keys = {key.removesuffix("/") for key in self._listing(self._prefix, "/")}
        return (S3Path(self.bucket, key) for key in sorted(keys - {self.key}))

    def files(self) -> list[str]:
        """Every object below this folder, relative to it."""
        return [key.removeprefix(self._prefix) for key in self._listing(self._prefix) if not key.endswith("/")]

    def read_bytes(self) -> bytes:
        with self._client() as client:
            content: bytes = client.get_object(Bucket=self.bucket, Key=self.key)["Body"].read()
        return content

    def download(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._client() as client:
            client.download_file(self.bucket, self.key, str(path))

    def upload(self, path: Path) -> None:
        with self._client() as client:
            client.upload_file(str(path), self.bucket, self.key)

    def copy(self, target: "S3Path") -> None:
        with self._client() as client:
            client.copy({"Bucket": self.bucket, "Key": self.key}, target.bucket, target.key)

    def unlink(self) -> None:
        with self._client() as client:
            client.delete_object(Bucket=self.bucket, Key=self.key)

    def remove(self) -> None:
        """This object, or all below this folder."""
        with self._client() as client:
            for key in [*self._listing(self._prefix), *[self.key] * self.is_file()]:
                client.delete_object(Bucket=self.bucket, Key=key)

    @property
    def _prefix(self) -> str:
        return self.key and f"{self.key}/"

    def _listing(self, prefix: str, delimiter: str = "") -> Iterator[str]:
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=prefix, Delimiter=delimiter):
                yield from (entry["Key"] for entry in page.get("Contents", ()))
                yield from (entry["Prefix"] for entry in page.get("CommonPrefixes", ()))

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield _shared_client()
        except ClientError as error:
            problem = error.response.get("Error", {})
            number = errno.ENOENT if problem.get("Code") == "NoSuchKey" else errno.EIO
            raise OSError(number, problem.get("Message") or str(problem.get("Code")), str(self)) from None
        except (BotoCoreError, Boto3Error) as error:
            raise OSError(errno.EIO, one_line(error), str(self)) from None


@cache
def _shared_client() -> Any:
    import boto3
    from botocore.config import Config

    config = Config(
        retries={"mode": "standard", "max_attempts": 4},
        connect_timeout=10,
        # Many servers other than Amazon's refuse the checksums that boto3 has sent by default since 1.36.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return boto3.client("s3", config=config)
    except ValueError:
        raise InputError("AWS_ENDPOINT_URL: is not a URL such as https://s3.example.com") from None
