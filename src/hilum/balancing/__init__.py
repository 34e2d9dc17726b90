"""Ways of making up for rare classes. A new one is a subclass of `Balancer`, listed here under its recipe value."""

from hilum.balancing.balancer import Balance, Balancer, TrainingPart
from hilum.balancing.gan import GanBalancer, GanTrial
from hilum.balancing.simple import ClassicalCopies, ClassWeights, NoBalancing, Oversampling

BALANCERS: dict[str, Balancer] = {
    "none": NoBalancing(),
    "weights": ClassWeights(),
    "oversample": Oversampling(),
    "classical": ClassicalCopies(),
    "gan": GanBalancer(),
    "trial": GanTrial(),
}

__all__ = ["BALANCERS", "Balance", "Balancer", "TrainingPart"]
