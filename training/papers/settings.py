"""What presets/paper.yaml may hold."""

from typing import Annotated, Literal

from training.papers.data.augment import Augmentation
from training.schedule import Schedule
from training.schema import (
    ANY_CASE,
    Amount,
    Count,
    CountOrZero,
    Points,
    Positive,
    Ratio,
    Section,
    Share,
    Switch,
)


class Head(Section):
    hidden: Count
    width: Count


class ScorerShape(Section):
    features: Count
    tau: Positive
    scoring: Annotated[Literal["sigmoid", "count", "max", "sum"], ANY_CASE]


class Scorer(Section):
    points: Points
    shape: ScorerShape
    theta: Ratio
    epsilon: Positive
    phi: Positive
    share_backbone: Switch
    share_head: Switch
    head: Head
    iterations: Count
    gradient: Annotated[Literal["coordinates", "straight-through", "mask"], ANY_CASE]
    positives: Annotated[Literal["nested", "single"], ANY_CASE]
    augment_prefixes: Switch
    augment: Augmentation
    schedule: Schedule


class EncoderShape(Section):
    features: Count
    neighbours: Count
    points: Points


class Losses(Section):
    instance: Amount
    point: Amount
    separability: Amount
    contrast: Amount


class Sample(Section):
    size: CountOrZero
    compared: Count


class Encoder(Section):
    shape: EncoderShape
    heads: Head
    crop: Switch
    augment: Augmentation
    losses: Losses
    sample: Sample
    schedule: Schedule


class Paper(Section):
    seconds: Amount
    real_share: Share
    scans: Count
    scorer: Scorer
    encoder: Encoder
