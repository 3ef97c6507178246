"""The contrastive loss of Self-Ordering Point Clouds, with its equation numbers."""

from torch import Tensor
from torch.nn import functional

from training import ranks


def mil_nce(clouds: Tensor, prefixes: Tensor, phi: float, nested: bool) -> Tensor:
    """Equations 7 and 8 on (B, E) clouds and (B, M, E) prefixes, as a mean over the clouds.

    Level k's positives are the cloud's prefix k and, if `nested`, the prefixes inside it. Its
    negatives are the same prefixes of every other cloud, on every rank.
    """
    clouds, prefixes = (functional.normalize(part, dim=-1) for part in (clouds, prefixes))
    similarity = (clouds[:, None, None] * ranks.gather(prefixes)).sum(-1) / phi
    if nested:
        similarity = similarity.logcumsumexp(-1)
    return -similarity.log_softmax(1).diagonal().mean(-1).sum()
