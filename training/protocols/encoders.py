"""ULD-Net's protocol: what a linear SVM can read from a frozen encoder."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import f1_score
from sklearn.svm import SVC
from torch import Tensor
from tqdm import tqdm

from pc_selforder.networks import Dgcnn
from training.data.dataset import VALIDATION_SHARE, Clouds, Dataset, share_of_each_class
from training.data.objects import read_objects
from training.metrics import accuracy
from training.protocols.report import plot_lines
from training.tasks.job import Table, in_batches, load_encoder

NOISE = (0.0, 0.025, 0.05, 0.075, 0.1)
PENALTIES = (3, 10, 30, 100, 300)
MODELNET10 = [
    "bathtub",
    "bed",
    "chair",
    "desk",
    "dresser",
    "monitor",
    "night_stand",
    "sofa",
    "table",
    "toilet",
]
Describe = Callable[[Tensor], Tensor]


class LinearSvm:
    """On standardised features. Its penalty is chosen on a tenth of the training side."""

    def __init__(self, features: Tensor, labels: Tensor) -> None:
        self._centre, spread = features.mean(0), features.std(0)
        self._scale = spread.clamp_min(1e-3 * spread.mean()) * features.shape[1] ** 0.5
        self._known = (features - self._centre) / self._scale
        products = self._products(features)
        held = share_of_each_class(labels, VALIDATION_SHARE, 0).numpy()
        inner, outer = products[np.ix_(~held, ~held)], products[np.ix_(held, ~held)]

        def validated(penalty: float) -> float:
            svm = SVC(C=penalty, kernel="precomputed").fit(inner, labels[~held])
            return svm.score(outer, labels[held])

        self.penalty = max(PENALTIES, key=validated)
        self._svm = SVC(C=self.penalty, kernel="precomputed").fit(products, labels)

    def __call__(self, features: Tensor) -> Tensor:
        return torch.from_numpy(self._svm.predict(self._products(features)))

    def _products(self, features: Tensor) -> np.ndarray:
        """The linear kernel as one matrix product, which is far faster than libsvm's own."""
        return ((features - self._centre) / self._scale @ self._known.T).double().numpy()


def _transfer(describe: Describe, objects: Clouds) -> dict[str, float]:
    """Each fold is predicted by an SVM that was fitted to the others."""
    features, labels = describe(objects["xyz"]), objects["label"]
    predicted = torch.empty_like(labels)
    for fold in objects["fold"].unique():
        held = objects["fold"] == fold
        predicted[held] = LinearSvm(features[~held], labels[~held])(features[held])
    f1 = 100 * f1_score(labels, predicted, average="weighted")
    return {"accuracy": accuracy(predicted, labels), "weighted F1": f1}


def _plot_embedding(path: Path, features: dict[str, Tensor], shapes: Dataset) -> None:
    """Figure 3 shows ModelNet10's classes. Of another set, the first ten are shown."""
    labels = shapes.test["label"]
    present = labels.unique().tolist()
    shown = [label for label in present if shapes.classes[label] in MODELNET10] or present[:10]
    rows = torch.isin(labels, torch.tensor(shown))
    figure = Figure((3.6 * len(features) + 1.2, 3.6), layout="constrained")
    panels = figure.subplots(1, len(features), squeeze=False)[0]
    for axes, (name, values) in zip(panels, features.items(), strict=True):
        perplexity = min(30, int(rows.sum()) - 1)
        flat = TSNE(perplexity=perplexity, random_state=0).fit_transform(values[rows].numpy())
        dots = [axes.scatter(*flat[labels[rows].numpy() == label].T, s=6) for label in shown]
        axes.set(title=name, xticks=[], yticks=[])
    names = [shapes.classes[label] for label in shown]
    figure.legend(dots, names, loc="outside right upper", fontsize="small")
    figure.savefig(path, dpi=100)


def run(args: Namespace, shapes: Dataset, folder: Path) -> dict[str, Table]:
    trained = {name: load_encoder(name) for name in args.model}
    torch.manual_seed(args.seed)
    encoders = {"untrained": Dgcnn(**next(iter(trained.values()), Dgcnn()).shape).eval()} | trained
    objects = read_objects(args.objects, args.points) if args.objects else None
    test, noise = shapes.test, torch.randn_like(shapes.test["xyz"])
    linear: Table = {}
    noisy: Table = {}
    transfer: Table = {}
    clean = {}
    for name, encoder in tqdm(encoders.items(), "encoders"):
        describe = partial(in_batches, encoder.to(args.device).pooled, args.device)
        svm = LinearSvm(describe(shapes.train["xyz"]), shapes.train["label"])
        features = {f"{sigma:g}": describe(test["xyz"] + sigma * noise) for sigma in NOISE}
        noisy[name] = {key: accuracy(svm(part), test["label"]) for key, part in features.items()}
        linear[name], clean[name] = {"accuracy": noisy[name]["0"], "C": svm.penalty}, features["0"]
        if objects:
            transfer[name] = _transfer(describe, objects)
    plot_lines(folder / "noise.png", noisy, "sigma of the noise", "accuracy")
    _plot_embedding(folder / "tsne.png", clean, shapes)
    tables = {"linear SVM": linear, "accuracy under noise": noisy}
    return tables | ({"LiDAR objects": transfer} if objects else {})
