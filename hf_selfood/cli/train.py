"""`selfood train`."""

import hashlib
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .. import defaults
from ..data.examples import Examples, read_examples, read_validation
from ..data.options import DataOptions
from ..outputs.locks import locked
from .checks import SavedElsewhere, check_folder, save_detector
from .shared import is_main_rank
from .summary import print_summary, suspect_lines

if TYPE_CHECKING:
    from ..training.trainer import IDILTrainer

CHECKPOINTS = "selfood-checkpoints"
CHECKPOINT_SHARE = 0.1


@contextmanager
def _own_checkpoints() -> Iterator[Callable[[Path], None]]:
    """Gives a function that claims a folder of checkpoints. Those claimed go once the detector is safe, and no others:
    another run may be using them, or may want to resume."""
    folders: list[Path] = []

    def claim(folder: Path) -> None:
        if is_main_rank():
            # Not the folder itself, whose lock is for saving in it.
            (mark := folder / "running").mkdir(parents=True, exist_ok=True)
            if locks.enter_context(locked(mark, wait=False)) == "busy":
                raise ValueError(f"The same training is running already, in {folder}. Wait for it, or stop it.")
            folders.append(folder)

    def remove() -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # not empty
                folder.parent.rmdir()

    with ExitStack() as locks:
        try:
            yield claim
        except SavedElsewhere:
            remove()
            raise
        remove()


def _train(
    args: Namespace,
    claim: Callable[[Path], None],
    other: dict[str, Examples],
    train: Examples,
    validation: Examples | None,
) -> "IDILTrainer":
    from ..modeling.loading import quiet
    from ..training.checkpoints import last_whole_checkpoint
    from ..training.config import IDILConfig
    from ..training.trainer import IDILTrainer

    settings = {
        **asdict(DataOptions.of(args)),
        **{name: getattr(args, name) for name in ("loss", "scorer", "false_reject_rate", "learning_rate", "seed")},
        "num_train_epochs": args.epochs,
        "per_device_train_batch_size": args.batch_size,
        "use_cpu": args.device == "cpu",
        "class_weight": args.class_weight,
        "max_length": args.max_length or defaults.MAX_LENGTH,
    }
    # Named for all that shapes the run, so that only the same run resumes from it.
    run = repr([args.model, settings, train.texts, train.labels, validation is None])
    folder = Path(args.output, CHECKPOINTS, hashlib.sha256(run.encode()).hexdigest()[:16])
    config = IDILConfig(str(folder), save_steps=CHECKPOINT_SHARE, logging_strategy="no", disable_tqdm=False, **settings)  # type: ignore[call-arg]
    trainer = IDILTrainer(args.model, config, train_dataset=train, eval_dataset=validation, **other)  # type: ignore[arg-type]
    claim(folder)
    if checkpoint := last_whole_checkpoint(folder):
        print(f"Resuming from {Path(checkpoint).name}.", file=sys.stderr)
    with redirect_stdout(sys.stderr), quiet():
        trainer.train(checkpoint)
    return trainer


def _use_device(device: str | None) -> None:
    """Trainer takes the machine's accelerator unless told to use the CPU, and the first GPU that it can see."""
    kind, _, number = (device or "cpu").partition(":")
    if kind == "cuda" and number.isdigit():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(visible.split(",")[int(number) :][:1]) if visible else number
    if kind != "cpu":
        from ..modeling.precision import parse_device

        parse_device(kind)


def run(args: Namespace) -> None:
    check_folder(args)
    _use_device(args.device)
    with _own_checkpoints() as claim:
        _train_and_save(args, claim)


def _train_and_save(args: Namespace, claim: Callable[[Path], None]) -> None:
    options = DataOptions.of(args)
    train = read_examples(args.train, options, "train")
    later = options.remembering(train.columns)
    validation = (
        read_examples(args.validation, later, "validation") if args.validation else read_validation(args.train, options)
    )
    sources = {"ood_examples": args.ood_examples, "traffic": args.traffic}
    other = {name: read_examples(source, later, "train", labelled=False) for name, source in sources.items() if source}
    from ..evaluation.estimate import estimate_ood, held_out_labels

    if args.estimate_ood:
        held_out_labels(train, args.seed, options)
    fit, extra = partial(_train, args, claim, other), []
    trainer = fit(train, validation)
    if args.estimate_ood:
        print("Training once more, without some labels, to estimate OOD detection.", file=sys.stderr)
        try:
            found = estimate_ood(lambda *data: fit(*data).fitted_detector, train, validation, args.seed, options)
            extra = [
                f"Estimate for unseen labels, from a second run without {found['held_out_labels']} of the labels:",
                f"  rejected  {found['ood_rejected']:.1%} (AUROC {found['auroc']:.1%}, FPR95 {found['fpr95']:.1%})",
            ]
        except ValueError as error:  # too few rows are left; the detector itself is sound
            extra = [f"No estimate for unseen labels, as too little data is left without them. {error}"]
    if is_main_rank():
        save_detector(trainer.fitted_detector, args)
        print_summary(trainer.fitted_detector, args.output, [*extra, *suspect_lines(trainer.suspect_rows, train.texts)])
