"""The further training runs of cross-fitting."""

import copy
import tempfile

from torch import nn
from transformers import IntervalStrategy, PrinterCallback
from transformers.trainer_utils import SaveStrategy

from ..modeling.encoder import Encoder
from ..text.tokens import Rows
from .loop import LossTrainer


def train_fold(main: LossTrainer, initial: nn.Module, max_length: int, rows: Rows) -> Encoder:
    """Train a copy of `initial` on `rows` as `main` trained, but with no callback, log, checkpoint or upload."""
    args = copy.copy(main.args)
    args.eval_strategy = args.logging_strategy = IntervalStrategy.NO
    args.save_strategy, args.report_to, args.disable_tqdm = SaveStrategy.NO, [], True
    args.push_to_hub = args.load_best_model_at_end = args.eval_on_start = False
    with tempfile.TemporaryDirectory() as args.output_dir:
        fold = LossTrainer(copy.deepcopy(initial), args, train_dataset=rows, processing_class=main.text_tokenizer)  # type: ignore[arg-type]
        fold.settings, fold.loss = main.settings, copy.deepcopy(main.loss)
        fold.rows, fold.text_tokenizer = rows, main.text_tokenizer
        fold.remove_callback(PrinterCallback)
        fold.train()
    return fold.encoder(max_length)
