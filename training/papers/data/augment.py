"""Random views of (B, N, 3) clouds, made on the device that trains."""

from typing import Annotated, Literal

import torch
from pydantic.dataclasses import dataclass
from torch import Tensor

from pc_selforder.networks.dgcnn import squared_distances, take
from training.schema import ANY_CASE, ONLY_KNOWN, Amount

ANCHORS = 3  # ULD-Net's K in Equations 1 and 7
SIDES = 0.6, 1.1  # of the cuboid, as shares of the cloud's extent
ASPECT = 0.75


def _uniform(low: float, high: float, *shape: int, like: Tensor) -> Tensor:
    return low + (high - low) * torch.rand(shape, dtype=like.dtype, device=like.device)


def _turned(matrix: Tensor, up: int) -> Tensor:
    """(B, 3, 3) matrices, each followed by one of the square's eight symmetries."""
    columns, (one, other) = list(matrix.unbind(-1)), (axis for axis in range(3) if axis != up)
    swap, *flips = _uniform(-1, 1, 3, len(matrix), 1, like=matrix) < 0
    pair = columns[one].where(swap, columns[other]), columns[other].where(swap, columns[one])
    columns[one], columns[other] = (
        side.where(flip, -side) for side, flip in zip(pair, flips, strict=True)
    )
    return torch.stack(columns, -1)


@dataclass(frozen=True, config=ONLY_KNOWN)
class Augmentation:
    """ULD-Net's inv-aug. 0 turns a part off."""

    rotation: Amount = 0.0  # sigma in radians about each axis, clipped at 3 sigma
    scale: Amount = 0.0  # 0.25 is from 1 / 1.25 to 1.25
    stretch: Amount = 0.0  # the same, for each axis alone
    translation: Amount = 0.0  # as a share of the extent
    jitter: Amount = 0.0  # sigma, clipped at 2.5 sigma
    # The upright axis, about which to turn by quarters and to mirror.
    turns: Annotated[Literal["none", "x", "y", "z"], ANY_CASE] = "none"

    def __call__(self, xyz: Tensor) -> Tensor:
        noise = self.jitter * torch.randn_like(xyz).clamp(-2.5, 2.5)
        return move(xyz, self.motion(xyz)) + noise

    def motion(self, xyz: Tensor) -> Tensor:
        """(B, 4, 3): a matrix for each cloud, then a shift."""
        clouds = len(xyz)
        matrix = torch.diag_embed(
            _uniform(1 / (1 + self.scale), 1 + self.scale, clouds, 1, like=xyz)
            * _uniform(1 / (1 + self.stretch), 1 + self.stretch, clouds, 3, like=xyz)
        )
        if self.turns != "none":
            matrix = _turned(matrix, "xyz".index(self.turns))
        angles = self.rotation * torch.randn_like(matrix[:, :, :1]).clamp(-3, 3)
        for angle in angles.unbind(1):
            # Each turn is about the last axis, and moves the axes on by one.
            x, y, z = matrix.unbind(-1)
            cos, sin = angle.cos(), angle.sin()
            matrix = torch.stack([sin * x + cos * y, z, cos * x - sin * y], -1)
        extent = xyz.amax(1, keepdim=True) - xyz.amin(1, keepdim=True)
        shift = extent * _uniform(-self.translation, self.translation, clouds, 1, 3, like=xyz)
        return torch.cat([matrix, shift], 1)


def move(xyz: Tensor, motion: Tensor) -> Tensor:
    # Not a matrix product, which mixed precision would round.
    return (xyz[..., None] * motion[:, None, :3]).sum(2) + motion[:, 3:]


def subsample(xyz: Tensor, points: int, first: Tensor | int = 0) -> Tensor:
    """So many random points of each cloud, or the clouds themselves if they have no more.

    Points where the (B, N) bool `first` is true are taken before the others.
    """
    if xyz.shape[1] <= points:
        return xyz
    return take(xyz, (torch.rand_like(xyz[..., 0]) - 1 * first).argsort(1)[:, :points])


def dropped(xyz: Tensor, most: float) -> Tensor:
    """Each cloud loses a random share of its points, up to `most`. Its first takes their place."""
    lost = torch.rand_like(xyz[..., :1]) < most * torch.rand_like(xyz[:, :1, :1])
    return torch.where(lost, xyz[:, :1], xyz)


def to_unit_sphere(xyz: Tensor) -> Tensor:
    xyz = xyz - xyz.mean(1, keepdim=True)
    return xyz / xyz.norm(dim=-1, keepdim=True).amax(1, keepdim=True).clamp_min(1e-9)


def cuboid(xyz: Tensor) -> Tensor:
    """(B, N) bool: inside a random cuboid, grown where needed to hold half of the points."""
    low, high = xyz.amin(1, keepdim=True), xyz.amax(1, keepdim=True)
    sides = _uniform(*SIDES, len(xyz), 1, 3, like=xyz)
    sides = torch.maximum(sides, ASPECT * sides.amax(-1, keepdim=True))
    centre = sides / 2 + (1 - sides) * torch.rand_like(sides)
    reach = (((xyz - low) / (high - low).clamp_min(1e-6) - centre) / sides).abs().amax(-1)
    return reach <= reach.sort(1).values[:, xyz.shape[1] // 2, None].clamp_min(0.5)


def interpolation(
    queries: Tensor, xyz: Tensor, inside: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Equation 2: each query's nearest (B, M, 3) anchors among `xyz[inside]`, and their weights."""
    distances = squared_distances(queries, xyz)
    if inside is not None:
        distances.masked_fill_(~inside[:, None], torch.inf)
    nearest = []
    for _ in range(ANCHORS):  # Faster than topk, for so few.
        nearest.append(distances.argmin(-1, keepdim=True))
        distances.scatter_(-1, nearest[-1], torch.inf)
    anchors = torch.cat(nearest, -1)
    weights = 1 / (take(xyz, anchors) - queries[:, :, None]).square().sum(-1).clamp_min(1e-12)
    return anchors, weights / weights.sum(-1, keepdim=True)
