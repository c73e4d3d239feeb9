"""Paths on S3, or on any server that speaks its protocol. Importing this loads boto3, so only a URI leads here."""

import errno
import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import botocore.session
import cloudpathlib
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from cloudpathlib.exceptions import CloudPathException, CloudPathNotExistsError

from raybias.errors import InputError, one_line


def _raising_os_errors(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(path: "S3Path", *arguments: Any, **options: Any) -> Any:
        try:
            return method(path, *arguments, **options)
        except CloudPathNotExistsError:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), str(path)) from None
        except (ClientError, BotoCoreError, Boto3Error, CloudPathException, ConnectionError, ValueError) as error:
            message = getattr(error, "response", None) and error.response.get("Error", {}).get("Message")  # type: ignore[union-attr]
            raise OSError(errno.EIO, message or one_line(error), str(path)) from None

    return call


class S3Path(cloudpathlib.S3Path):
    """cloudpathlib's path without its local cache. A failure is an `OSError`, and naming a path makes no request."""

    exists = _raising_os_errors(cloudpathlib.S3Path.exists)
    is_dir = _raising_os_errors(cloudpathlib.S3Path.is_dir)
    is_file = _raising_os_errors(cloudpathlib.S3Path.is_file)
    iterdir = _raising_os_errors(lambda path: iter(sorted(cloudpathlib.S3Path.iterdir(path))))
    copy = _raising_os_errors(cloudpathlib.S3Path.copy)
    unlink = _raising_os_errors(cloudpathlib.S3Path.unlink)
    download_to = _raising_os_errors(cloudpathlib.S3Path.download_to)
    upload_from = _raising_os_errors(cloudpathlib.S3Path.upload_from)

    def open(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError(f"{self} is not a local file")  # cloudpathlib would answer from its cache

    __fspath__ = open

    @property
    def client(self) -> "_Client":  # type: ignore[override]
        """A worker is given its keys after it starts, so the client follows the environment."""
        return _client(*(item for item in os.environ.items() if item[0].startswith("AWS_")))

    def __truediv__(self, name: Any) -> "S3Path":
        return S3Path(f"{self}/{name}")  # cloudpathlib would follow a `..` in an object's name

    @property
    def parent(self) -> "S3Path":
        return S3Path(str(self).rpartition("/")[0]) if self.key else self

    def read_bytes(self) -> bytes:
        with TemporaryDirectory(prefix="raybias-") as folder:
            return Path(self.download_to(Path(folder, "object"))).read_bytes()

    @_raising_os_errors
    def object_names(self) -> list[str]:
        """The name of every object below this folder, exactly as it is stored."""
        prefix = self.key and f"{self.key}/"
        found = self.client.s3.Bucket(self.bucket).objects.filter(Prefix=prefix)
        return [one.key.removeprefix(prefix) for one in found]

    @_raising_os_errors
    def remove(self) -> None:
        """Removes this object, or all below this folder. `rmtree` would send a checksum that some servers refuse."""
        for key in [self.key] if self.is_file() else [(self / name).key for name in self.object_names()]:
            self.client.s3.Object(self.bucket, key).delete()


class _Client(cloudpathlib.S3Client):
    def CloudPath(self, uri: Any, *parts: str) -> Any:
        return S3Path(uri, *parts)


@cache
def _client(*environment: tuple[str, str]) -> _Client:
    session = botocore.session.get_session()
    # Many servers other than Amazon's refuse the checksums that boto3 has sent by default since 1.36.
    checksums = {"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}
    session.set_default_client_config(
        Config(retries={"mode": "standard", "max_attempts": 4}, connect_timeout=10, **checksums)
    )
    session.register("after-call.s3.HeadObject", _raise_server_failure)
    try:
        return _Client(
            botocore_session=session, endpoint_url=os.getenv("AWS_ENDPOINT_URL_S3"), content_type_method=None
        )
    except ValueError:
        raise InputError("AWS_ENDPOINT_URL: is not a URL such as https://s3.example.com") from None


def _raise_server_failure(http_response: Any, **_: Any) -> None:
    """cloudpathlib 0.26 takes any failed HEAD request for a missing object. After a refusal, its listing says why."""
    if http_response.status_code > 404:
        raise ConnectionError(f"the server answers {http_response.status_code}")
