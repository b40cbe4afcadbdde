"""`selfood train`."""

import hashlib
import shutil
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from .. import defaults
from ..data.examples import Examples, read_examples, read_training, read_validation
from ..data.options import DataOptions
from .checks import check_folder
from .shared import is_main_rank, print_summary

CHECKPOINTS = "selfood-checkpoints"
CHECKPOINT_SHARE = 0.1


def _train(args: Namespace, ood_examples: Examples | None, train: Examples, validation: Examples | None) -> Any:
    from ..modeling.loading import quiet
    from ..training.checkpoints import last_whole_checkpoint
    from ..training.config import IDILConfig
    from ..training.trainer import IDILTrainer

    settings = {
        **asdict(DataOptions.of(args)),
        **{name: getattr(args, name) for name in ("loss", "scorer", "false_reject_rate", "learning_rate", "seed")},
        "num_train_epochs": args.epochs,
        "per_device_train_batch_size": args.batch_size,
        "max_length": args.max_length or defaults.MAX_LENGTH,
    }
    # Named for all that shapes the run, so that only the same run resumes from it.
    run = repr([args.model, settings, train.texts, train.labels, validation is None, ood_examples is None])
    folder = Path(args.output, CHECKPOINTS, hashlib.sha256(run.encode()).hexdigest()[:16])
    config = IDILConfig(str(folder), save_steps=CHECKPOINT_SHARE, logging_strategy="no", disable_tqdm=False, **settings)  # type: ignore[call-arg]
    trainer = IDILTrainer(args.model, config, train_dataset=train, eval_dataset=validation, ood_examples=ood_examples)
    if checkpoint := last_whole_checkpoint(folder):
        print(f"Resuming from {Path(checkpoint).name}.", file=sys.stderr)
    with redirect_stdout(sys.stderr), quiet():
        trainer.train(checkpoint)
    return trainer.detector


def run(args: Namespace) -> None:
    check_folder(args)
    options = DataOptions.of(args)
    train = read_training(args.train, options)
    validation = (
        read_examples(args.validation, options, "validation")
        if args.validation
        else read_validation(args.train, options)
    )
    ood_examples = read_examples(args.ood_examples, options, "train", labelled=False) if args.ood_examples else None
    from ..evaluation.estimate import estimate_ood, held_out_labels

    if args.estimate_ood:
        held_out_labels(train, args.seed)
    fit, extra = partial(_train, args, ood_examples), []
    detector = fit(train, validation)
    if args.estimate_ood:
        print("Training once more, without some labels, to estimate OOD detection.", file=sys.stderr)
        try:
            found = estimate_ood(fit, train, validation, args.seed)
            extra = [
                f"Estimate for unseen labels, from a second run without {found['held_out_labels']} of the labels:",
                f"  rejected  {found['ood_rejected']:.1%} (AUROC {found['auroc']:.1%}, FPR95 {found['fpr95']:.1%})",
            ]
        except ValueError as error:  # too few rows are left; the detector itself is sound
            extra = [f"No estimate for unseen labels, as too little data is left without them. {error}"]
    if is_main_rank():
        detector.save_pretrained(args.output)
        shutil.rmtree(args.output / CHECKPOINTS, ignore_errors=True)
        print_summary(detector, args.output, extra)
