"""Training losses by name. To add one, write a `Loss` subclass in its own file and list it here."""

from .base import Loss
from .base import Step as Step
from .crl import CorrectnessRanking
from .cross_entropy import CrossEntropy as CrossEntropy
from .idil import IDIL
from .idil import idil_loss as idil_loss
from .idil_ce import IDILCrossEntropy
from .idil_released import IDILReleased
from .logit_norm import LogitNorm
from .one_vs_rest import OneVsRest
from .rcl import ReassignedContrastive

LOSSES: dict[str, type[Loss]] = {
    "idil_ce": IDILCrossEntropy,
    "idil": IDIL,
    "idil_released": IDILReleased,
    "cross_entropy": CrossEntropy,
    "logit_norm": LogitNorm,
    "crl": CorrectnessRanking,
    "one_vs_rest": OneVsRest,
    "rcl": ReassignedContrastive,
}
