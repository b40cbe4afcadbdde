"""Uploads to the Hugging Face Hub, and downloads from it."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, snapshot_download

from .manifest import DETECTOR_FILES, MANIFEST

CARD, PLOT = "README.md", "scores.svg"
UPLOADED_FILES = (*DETECTOR_FILES, CARD, PLOT)

Token = str | bool | None


def locate(name: str, revision: str | None, token: Token, cache_dir: Any, local_files_only: bool) -> Path:
    """The folder of that name, or one snapshot of that Hub repo."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if folder.exists():
        raise NotADirectoryError(f"{name} is a file. A detector is a folder or a Hub id.")
    how: dict[str, Any] = {"token": token, "cache_dir": cache_dir, "local_files_only": local_files_only}
    try:
        # The manifest comes first, so that a plain classifier's weights are not fetched for nothing.
        commit = HfApi().resolve_revision(name, revision=revision, **how)
        folder = Path(snapshot_download(name, revision=commit, allow_patterns=[MANIFEST], **how))
        if (folder / MANIFEST).exists():
            snapshot_download(name, revision=commit, allow_patterns=list(DETECTOR_FILES), **how)
        return folder
    except errors.HFValidationError:
        raise FileNotFoundError(f"{name}: no such folder, and not a Hub id of the form user/name.") from None
    except errors.RevisionNotFoundError as error:
        raise FileNotFoundError(f"{name} has no revision {revision!r}. Give a branch, tag or commit of it.") from error
    except errors.RepositoryNotFoundError as error:
        raise FileNotFoundError(
            f"{name} is not a folder, and was not found on the Hub. Check the name. If the repo is private or gated, "
            "pass `token`, set HF_TOKEN or run `hf auth login`."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.RevisionResolutionError) as error:
        raise FileNotFoundError(
            f"{name} is not a folder, is not in the cache, and the Hub was not reached. "
            "Load it once while online, without `local_files_only`."
        ) from error


def open_repo(repo_id: str, private: bool | None, token: Token, holds_bank: bool) -> str:
    """Create the repo, private unless asked otherwise, or check that an existing one may take the upload."""
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
    if (private or (private is None and holds_bank)) and not api.model_info(repo_id).private:
        why = "you asked for a private one" if private else "this detector holds embeddings of your training texts"
        raise ValueError(
            f"{repo_id} is a public repo, and {why}. Make it private, choose another name, or agree to publish: "
            "--public, private=False or hub_private_repo=False."
        )
    return repo_id


def upload_files(
    repo_id: str, folder: Path, names: Sequence[str], token: Token, revision: str | None, message: str, under: str = ""
) -> Any:
    """One commit, after which the repo has exactly those of `names` that `folder` has. No other file is touched."""
    api = HfApi(token=token)
    if revision and not revision.startswith("refs/"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    present = set(api.list_repo_files(repo_id, revision=revision))
    operations = [
        CommitOperationAdd(under + name, folder / name)
        if (folder / name).exists()
        else CommitOperationDelete(under + name)
        for name in names
        if (folder / name).exists() or under + name in present
    ]
    return api.create_commit(repo_id, operations, commit_message=message, revision=revision)


def upload_detector(
    repo_id: str, write: Callable[[Path], None], token: Token, revision: str | None, message: str
) -> Any:
    """Upload what `write` puts in an empty folder, so that nothing else of the user's can come along."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        return upload_files(repo_id, Path(folder), UPLOADED_FILES, token, revision, message)
