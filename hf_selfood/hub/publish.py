"""Uploading a detector with its card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from . import card, transfer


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

    def write(folder: Path) -> None:
        save(folder)
        card.write_card(folder, detector, repo_id, details)

    return transfer.upload_detector(repo_id, write, token, revision, commit_message or "Upload OOD detector")
