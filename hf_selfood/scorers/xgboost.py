from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..extras import require
from ..modeling.features import Features, Layers, Pooling
from ..modeling.head import Head
from ..stats.bank import BANK_SIZE, Bank
from ..text.tokens import OOD
from .base import Scorer


@dataclass(eq=False)
class XGBoost(Scorer):
    """The log-odds of OOD from boosted trees: the essay's supervised detector. It needs OOD examples.

    The trees are saved in XGBoost's own binary JSON, with no pickle.
    """

    needs_ood_examples = True
    exportable = False

    layers: Layers = "average"
    pooling: Pooling = "first"
    rounds: int = 100
    max_depth: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require("xgboost", "xgboost")

    def _vectors(self, features: Features) -> Tensor:
        return features.view(self.layers, self.pooling, normalize=False).flatten(1).float().cpu()

    def start(self) -> None:
        vars(self).pop("booster", None)
        self._bank = Bank(BANK_SIZE)

    def update(self, features: Features, labels: Tensor) -> None:
        self._bank.add(self._vectors(features), (labels == OOD).long())

    def finish(self, head: Head | None) -> None:
        xgboost, bank = require("xgboost", "xgboost"), vars(self).pop("_bank")
        settings = {"objective": "binary:logistic", "max_depth": self.max_depth, "nthread": torch.get_num_threads()}
        booster = xgboost.train(settings, xgboost.DMatrix(bank.vectors.numpy(), bank.labels.numpy()), self.rounds)
        self.state = {"trees": torch.frombuffer(booster.save_raw("ubj"), dtype=torch.uint8).clone()}

    @cached_property
    def booster(self) -> Any:
        return require("xgboost", "xgboost").Booster(model_file=bytearray(self.state["trees"].cpu().numpy()))

    def score(self, features: Features) -> Tensor:
        margins = self.booster.inplace_predict(self._vectors(features).numpy(), predict_type="margin")
        return torch.from_numpy(margins).double()
