"""What presets/lidar.yaml may hold."""

from training.schedule import Schedule
from training.schema import Amount, Count, Section, Share


class ScorerShape(Section):
    first: Count
    second: Count


class Scorer(Section):
    scans: Count
    shape: ScorerShape
    schedule: Schedule


class EncoderShape(Section):
    channels: Count
    features: Count


class Encoder(Section):
    scans: Count
    kind_weight: Amount
    match_weight: Amount
    shape: EncoderShape
    schedule: Schedule


class Lidar(Section):
    seconds: Amount
    gain: Amount
    real_share: Share
    scorer: Scorer
    encoder: Encoder
