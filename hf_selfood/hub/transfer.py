"""Uploads to the Hugging Face Hub, and downloads from it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, errors, snapshot_download

from .manifest import DETECTOR_FILES, MANIFEST
from .model_files import ADAPTER_CONFIG, ANY_WEIGHTS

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


def open_repo(repo_id: str, private: bool | None, token: Token, holds_embeddings: bool) -> str:
    """Create the repo, private unless asked otherwise, or check that an existing one may take the upload.

    An existing repo's visibility is never changed: to make it public would publish its whole history.
    """
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
    is_private = api.model_info(repo_id).private
    if is_private and private is False:
        raise ValueError(
            f"{repo_id} is a private repo, and you asked for a public one. Make it public in its settings on the Hub, "
            "which publishes its whole history, or choose another name. To keep it private, leave out --public, "
            "private=False or hub_private_repo=False."
        )
    if not is_private and (private or (private is None and holds_embeddings)):
        why = "you asked for a private one" if private else "this detector holds embeddings of your texts"
        raise ValueError(
            f"{repo_id} is a public repo, and {why}. Make it private, choose another name, or agree to publish: "
            "--public, private=False or hub_private_repo=False."
        )
    return repo_id


class Upload:
    """One commit to a model repo, made on top of the files that the branch has now.

    Args:
        repo_id: a repo that exists.
        token: the Hub token, or None for the stored one.
        revision: a branch, which is made if need be, or a pull request as `refs/pr/N`. None is the main branch.
    """

    def __init__(self, repo_id: str, token: Token, revision: str | None) -> None:
        self.api, self.repo_id, self.revision = HfApi(token=token), repo_id, revision
        if revision and not revision.startswith("refs/"):
            self.api.create_branch(repo_id, branch=revision, exist_ok=True)
        self.parent = self.api.model_info(repo_id, revision=revision).sha
        self.present = self.api.list_repo_files(repo_id, revision=self.parent)

    def fetch(self, name: str, cache: Path) -> Path | None:
        """The repo's file of that name, if it has one, downloaded into `cache`."""
        if name not in self.present:
            return None
        return Path(self.api.hf_hub_download(self.repo_id, name, revision=self.parent, cache_dir=cache))

    def commit(
        self, folder: Path, names: Collection[str], message: str, under: str = "", create_pr: bool = False
    ) -> CommitInfo:
        """Leave the repo with exactly those of `names` that `folder` has, and no other weights to load in their place.

        Args:
            folder: where the files are.
            names: the only files that may be uploaded.
            message: the commit's message.
            under: the folder of the repo that takes them, with a closing slash.
            create_pr: open a pull request, and leave the branch as it is.
        """
        added = {name for name in names if (folder / name).exists()}
        there = {path.removeprefix(under) for path in self.present if path.startswith(under)}
        stale = {name for name in there - added if name in (*names, ADAPTER_CONFIG) or ANY_WEIGHTS.fullmatch(name)}
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(under + name, folder / name) for name in sorted(added)),
            *(CommitOperationDelete(under + name) for name in sorted(stale)),
        ]
        # With a parent, the Hub refuses the commit if the card was edited in the meantime, and the edit is not lost.
        return self.api.create_commit(
            self.repo_id,
            operations,
            commit_message=message,
            revision=self.revision,
            create_pr=create_pr,
            parent_commit=self.parent,
        )
