"""Learning from labels, on clouds or on points."""

from torch import Tensor, nn
from torch.nn import functional

from training.papers.data.augment import Augmentation, dropped, subsample
from training.papers.data.dataset import IGNORED
from training.schema import Settings


class Augmented(nn.Module):
    """An objective that trains `network` on one random view of each cloud."""

    def __init__(self, network: nn.Module, settings: Settings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def draw(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        xyz = batch["xyz"]
        if self.settings.get("sample"):
            xyz = subsample(xyz, self.settings["sample"])
        if self.settings.get("dropout"):
            xyz = dropped(xyz, self.settings["dropout"])
        return batch | {"xyz": Augmentation(**self.settings["augment"])(xyz)}


class CloudLabels(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, smoothing = self.network(batch["xyz"]).float(), self.settings["smoothing"]
        return {
            "label": functional.cross_entropy(logits, batch["label"], label_smoothing=smoothing)
        }


class PointLabels(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits = self.network(batch["xyz"], batch["extra"]).flatten(0, 1).float()
        wrong = functional.cross_entropy(
            logits, batch["point_label"].flatten(), ignore_index=IGNORED, reduction="none"
        )
        # A mean over all points, so that a batch with no labelled point gives 0 and not 0 / 0.
        return {"label": wrong.mean()}
