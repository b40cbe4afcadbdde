"""The trainer's uploads."""

import logging
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from ..detector import OODDetector
from ..hub import card, transfer
from ..hub.model_files import ADAPTER_CONFIG, MODEL_FILES
from ..scorers import Scorer
from .checkpoints import LOSS_STATE
from .loop import LossTrainer

logger = logging.getLogger(__name__)

WEIGHT_FILES = (*MODEL_FILES, ADAPTER_CONFIG, "adapter_model.safetensors")
RESUME_FILES = ("optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state.pth", "trainer_state.json", LOSS_STATE)
# The names that Trainer's own model card takes.
CARD_NAMES = {"finetuned_from": "base_model", "dataset_tags": "datasets"}
UNUSED_CARD_NAMES = ("model_name", "tasks", "dataset_args")


def card_details(given: dict[str, Any]) -> dict[str, Any]:
    return {CARD_NAMES.get(key, key): value for key, value in given.items() if value and key not in UNUSED_CARD_NAMES}


class PushingTrainer(LossTrainer):
    """Replaces Trainer's uploads, which make public repos and send nearly all of `output_dir`."""

    detector: OODDetector | None
    scorer: Scorer
    hub_model_id: Any

    def _repo_name(self) -> str:
        return self.hub_model_id or self.args.hub_model_id or Path(str(self.args.output_dir)).absolute().name

    @property
    def fitted_detector(self) -> OODDetector:
        if self.detector is None:
            raise ValueError("There is no detector yet. Call train() first.")
        return self.detector

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.is_world_process_zero():
            private = self.args.hub_private_repo if private is None else private
            token = token or self.args.hub_token
            self.hub_model_id = transfer.open_repo(self._repo_name(), private, token, self.scorer.holds_bank)

    def create_model_card(self, **details: Any) -> None:  # type: ignore[override]
        """Write the detector's card into `output_dir`. What you wrote in a README.md there is kept."""
        if self.is_world_process_zero():
            chosen = card.CardDetails(**card_details(details))
            folder = Path(str(self.args.output_dir)).expanduser()
            card.write_card(folder, self.fitted_detector.described, self._repo_name(), chosen, folder / card.CARD)

    def push_to_hub(  # type: ignore[override]
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        create_pr: bool = False,
        **details: Any,
    ) -> CommitInfo | None:
        """Save to `output_dir`, then upload the detector and its card in one commit, and return its `CommitInfo`.

        Args:
            commit_message: the commit's message.
            blocking: has no effect: the upload is always waited for.
            token: instead of `hub_token`.
            revision: a branch, instead of `hub_revision`.
            private: instead of `hub_private_repo`.
            create_pr: open a pull request, and leave the branch as it is.
            details: what `OODDetector.push_to_hub` takes for the card, or what Trainer's own card takes.
        """
        detector = self.fitted_detector
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.save_without_pushing()
        if not self.is_world_process_zero():
            return None
        self.init_hf_repo(token, private)
        return detector.push_to_hub(
            self.hub_model_id,
            private=self.args.hub_private_repo if private is None else private,
            token=token or self.args.hub_token,
            revision=revision or self.args.hub_revision,
            commit_message=commit_message,
            create_pr=create_pr,
            **card_details(details),
        )

    def push_checkpoint(self, checkpoint_folder: str) -> None:
        """Checkpoints go to a folder of their own, so the top of the repo always holds a whole detector or none."""
        strategy, folder = self.args.hub_strategy, Path(checkpoint_folder)
        if strategy == "end" or not self.is_world_process_zero():
            return
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        names = WEIGHT_FILES if strategy == "every_save" else (*WEIGHT_FILES, *RESUME_FILES)
        under = f"{folder.name}/" if strategy == "all_checkpoints" else "last-checkpoint/"
        message = f"Training in progress, step {self.state.global_step}"
        try:
            upload = transfer.Upload(self.hub_model_id, self.args.hub_token, self.args.hub_revision)
            upload.commit(folder, names, message, under)
        except Exception as error:  # no failure of the network is worth losing the run for
            logger.warning("Could not upload %s, and training goes on: %s", folder.name, error)
