"""OOD scorers by name. To add one, write a `Scorer` subclass in its own file and list it here."""

from ..modeling.features import Features as Features
from ..registry import name_of
from .auto import Auto
from .base import Scorer
from .cosine import Cosine
from .energy import Energy
from .entropy import Entropy
from .knn import NearestNeighbours
from .mahalanobis import Mahalanobis
from .max_logit import MaxLogit
from .mc_dropout import MonteCarloDropout
from .msp import MaxSoftmax
from .trusted import Trusted
from .xgboost import XGBoost

SCORERS: dict[str, type[Scorer]] = {
    "auto": Auto,
    "msp": MaxSoftmax,
    "energy": Energy,
    "max_logit": MaxLogit,
    "entropy": Entropy,
    "mc_dropout": MonteCarloDropout,
    "mahalanobis": Mahalanobis,
    "cosine": Cosine,
    "knn": NearestNeighbours,
    "trusted": Trusted,
    "xgboost": XGBoost,
}


def scorer_name(scorer: Scorer) -> str:
    return name_of(scorer, SCORERS)
