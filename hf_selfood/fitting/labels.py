"""Matching the labels of the data to the outputs of a model."""

from collections.abc import Sequence

from transformers import PreTrainedConfig

from ..data.labels import folded, listing
from ..modeling.loading import has_label_names, label_names


def names_for_head(
    config: PreTrainedConfig,
    found: Sequence[str],
    ood_labels: Sequence[str],
    class_names: Sequence[str] | None,
    trained: bool,
) -> list[str]:
    """What the data calls each output of a model.

    Args:
        config: the model's.
        found: the data's labels, in order.
        ood_labels: those among them that mean "none of these", for which the head may or may not have an output.
        class_names: the names of a `ClassLabel` column.
        trained: whether the outputs mean something already. If not, outputs with no names take the data's.
    """
    own, required = label_names(config), [name for name in found if name not in ood_labels]
    spelled = {folded(name): name for name in found}
    if set(required) <= set(own) and not set(map(folded, set(ood_labels) - set(own))) & set(map(folded, own)):
        return own
    if len(spelled) == len(found) and set(map(folded, required)) <= set(map(folded, own)):
        return [spelled.get(folded(name), name) for name in own]
    if set(required) <= set(numbers := [str(index) for index in range(len(own))]):
        return numbers
    if has_label_names(config):
        unknown = [name for name in required if folded(name) not in set(map(folded, own))] or required
        raise ValueError(
            f"The data has labels that the model has not: {listing(unknown)}. The model's are {listing(own)}."
        )
    for names in [class_names or ()] if trained else [class_names or (), found, required]:
        if len(names) == len(own):
            return list(names)
    if trained:
        raise ValueError(
            f"The classifier's outputs have no names, so the labels {listing(found)} cannot be matched to them. "
            f"Set `id2label` in its config, or give labels as indices below {len(own)}."
        )
    raise ValueError(f"The model has {len(own)} outputs, but the data has {len(found)} labels: {listing(found)}.")
