"""`OODDetector.fit`: a detector around a model as it is."""

import numpy as np
from torch import nn
from transformers import PreTrainedTokenizerBase

from ..data.checked import fit_to_calibrate
from ..data.examples import Source, read_examples, read_validation
from ..data.options import DataOptions
from ..decision.calibration import rows_needed
from ..hub.manifest import Info
from ..modeling import loading
from ..modeling.checks import check_classifier
from ..modeling.precision import Device, parse_device
from ..parts import Parts
from ..scorers import Scorer
from .data import OtherTexts, Preparer, read_labelled, read_texts
from .features import make_encoder
from .fit import Fitter
from .labels import names_for_head
from .models import default_model, earlier_training, require_readable
from .selection import check_scorer, least_rate, make_scorer


def fit_untrained(
    model: loading.Name | nn.Module | None,
    train: Source,
    calibration: Source | None,
    options: DataOptions,
    *,
    scorer: str | Scorer,
    rate: float | None,
    ood_examples: Source | None,
    traffic: Source | None,
    tokenizer: loading.Name | PreTrainedTokenizerBase | None,
    max_length: int | None,
    per_class: bool,
    precision: str,
    device: Device | None,
    seed: int,
) -> Parts:
    rows_needed(least_rate(rate))
    chosen = make_scorer(scorer)
    examples, ood_labels = read_labelled(train, options)
    later = options.remembering(examples.columns)
    given = read_validation(train, options) if calibration is None else read_examples(calibration, later, "validation")
    other = OtherTexts(read_texts(ood_examples, later), traffic=read_texts(traffic, later))
    model = default_model(examples.texts) if model is None else model
    if (trained := loading.is_classifier(model)) and given is None:
        raise ValueError(
            "An existing classifier needs calibration rows that it was not trained on: those held out of its own "
            "training data would set the threshold too low. Pass --calibration DATA (calibration= in Python)."
        )
    tokenizer = loading.load_tokenizer(model, tokenizer, in_place=False)
    require_readable(examples.texts, tokenizer)
    if isinstance(model, nn.Module):
        device = next(model.parameters()).device if device is None else device
    if trained and isinstance(model, nn.Module):
        check_classifier(model, tokenizer)
        classifier = loading.plain_copy(model)
    else:
        in_scope = [name for name in examples.label_names if name not in ood_labels]
        classifier = loading.load_classifier(model, None if trained else in_scope, seed)
    loading.require_single_label(config := classifier.config)
    names = names_for_head(config, examples.label_names, ood_labels, examples.class_names, trained)
    if not loading.has_label_names(config) and names == examples.class_names:
        loading.set_label_names(config, names)
    length, learnt = loading.length_limit(config, tokenizer, max_length), earlier_training(model)
    preparer = Preparer(tokenizer, length, names, ood_labels, options, rate, seed)
    preparer.learnt_keys = np.empty(0, np.int64) if learnt is None else learnt
    held = None if given is None else preparer.tokenise(fit_to_calibrate(given))
    data = preparer.prepare(preparer.tokenise(examples), examples, held, other, may_split=not trained)
    check_scorer(chosen, rate, bool(data.other.ood or data.other.unlabelled), bool(other.traffic))
    encoder = make_encoder(classifier.requires_grad_(False).to(parse_device(device)), tokenizer, length, precision)
    info = Info(loss=None, pairs=examples.are_pairs, columns=examples.columns)
    return Fitter(preparer, data, chosen, per_class, not trained, info).parts(encoder)
