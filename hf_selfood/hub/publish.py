"""Uploading a detector with its card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from ..outputs import scratch_folder
from . import card, transfer
from .manifest import DETECTOR_FILES

UPLOADED_FILES = (*DETECTOR_FILES, card.CARD, card.PLOT)


def publish(
    detector: card.Described,
    save: Callable[[Path], None],
    repo_id: str,
    *,
    private: bool | None = None,
    token: transfer.Token = None,
    revision: str | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
    **card_details: Any,
) -> CommitInfo:
    """What `OODDetector.push_to_hub` does. `save` writes the detector into a folder."""
    details = card.CardDetails(**card_details)
    repo_id = transfer.open_repo(repo_id, private, token, detector.holds_embeddings)
    # A folder of its own, so that nothing else of the user's can come along.
    with scratch_folder() as scratch:
        save(folder := scratch / "detector")
        upload = transfer.Upload(repo_id, token, revision)
        card.write_card(folder, detector, repo_id, details, upload.fetch(card.CARD, scratch / "cache"))
        return upload.commit(folder, UPLOADED_FILES, commit_message or "Upload OOD detector", create_pr=create_pr)
