"""Fetches a model's files from the hub or its cache.

Files are fetched one by one, by name: a mirror may serve every file of a model and still refuse to list them.
"""

from pathlib import Path

from raybias.errors import InputError, Unreachable, one_line
from raybias.io.offline import how_to_download, hub_failure, why_offline


class NotDownloaded(Exception):
    """The model is not in the cache, and the caller asked for no download."""


def newest_commit(name: str, download: bool) -> str:
    """The hub's newest commit of a model, or the one in the cache."""
    config = hub_file(name, None, "config.json", download)
    if not config:
        raise InputError(f"model {name}: is on the hub, but is not a whole model (no config.json)")
    snapshot = config.parent
    if not download and not any(any(snapshot.glob(pattern)) for pattern in ("tokenizer*", "vocab*", "*.model")):
        raise NotDownloaded(name)
    return snapshot.name


def hub_file(name: str, commit: str | None, filename: str, download: bool = True) -> Path | None:
    """A file from the cache or the hub, or None if the model lacks it. For a commit, the cache's answer is final."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import httpx

    cached = None
    try:
        cached = try_to_load_from_cache(name, filename, revision=commit)
        if cached is not None and (commit or not download):
            return Path(cached) if isinstance(cached, str) else None
        if not download:  # huggingface_hub 2.8 makes a request even under `local_files_only`
            raise NotDownloaded(name)
        if not (failure := why_offline(name)):
            return Path(hf_hub_download(name, filename, revision=commit))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RevisionNotFoundError:
        raise InputError(f"model {name}: the hub has no revision {commit or 'main'} of it") from None
    except errors.HFValidationError:
        raise InputError(f"model {name}: is neither a folder nor a hub id such as EleutherAI/pythia-14m") from None
    except errors.GatedRepoError:
        raise InputError(
            f"model {name}: is gated; accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN"
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"model {name}: is neither a folder nor on the hub; check the name, or set HF_TOKEN if it is private"
        ) from None
    except (OSError, httpx.HTTPError) as error:
        failure = hub_failure(error) or one_line(error)
        if commit and failure.endswith(" 404"):  # a mirror may not say that it is the file which is not there
            return None
    if isinstance(cached, str):
        return Path(cached)
    lacking = f"its {filename} is not in the model cache" if commit else "is not a folder or in the model cache"
    raise Unreachable(f"model {name}: {lacking}, and {failure}; {how_to_download(name)}")
