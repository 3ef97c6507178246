"""ULD-Net's protocol: what a linear SVM can read from a frozen encoder."""

import math
from argparse import Namespace
from collections import defaultdict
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
from training.papers.data.dataset import VALIDATION_SHARE, Clouds, Dataset, share_of_each_class
from training.papers.data.objects import read_objects
from training.papers.inference import describe, load_encoder
from training.papers.metrics import accuracy
from training.report import Table, plot_lines

# The authors' code measures the second.
NOISY = "accuracy under noise", "accuracy under noise, with the SVM refitted to it"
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


def _transfer(features_of: Describe, objects: Clouds) -> dict[str, float]:
    """Each fold is predicted by an SVM that was fitted to the others."""
    features, labels = features_of(objects["xyz"]), objects["label"]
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


def _under_noise(
    features_of: Describe, shapes: Dataset, clean: LinearSvm, sigma: float, seed: int
) -> tuple[float, float]:
    """Accuracy on noisy shapes: of the `clean` SVM, and of one that is fitted to noisy shapes."""
    noise = torch.Generator().manual_seed(seed)
    train, test = (
        features_of(side["xyz"] + sigma * torch.randn(side["xyz"].shape, generator=noise))
        for side in (shapes.train, shapes.test)
    )
    refitted, labels = LinearSvm(train, shapes.train["label"]), shapes.test["label"]
    return accuracy(clean(test), labels), accuracy(refitted(test), labels)


def run(args: Namespace, shapes: Dataset, folder: Path) -> dict[str, Table]:
    if not all(0 <= sigma < math.inf for sigma in args.noise):
        raise ValueError(f"--noise must be 0 or more, but is {args.noise}")
    trained = {name: load_encoder(name) for name in args.model}
    torch.manual_seed(args.seed)
    encoders = {"untrained": Dgcnn(**next(iter(trained.values()), Dgcnn()).shape).eval()} | trained
    objects = read_objects(args.objects, args.points) if args.objects else None
    tables: dict[str, Table] = defaultdict(dict)
    clean = {}
    for name, encoder in tqdm(encoders.items(), "encoders"):
        features_of = partial(describe, encoder, args.device)
        svm = LinearSvm(features_of(shapes.train["xyz"]), shapes.train["label"])
        clean[name] = features_of(shapes.test["xyz"])
        right = accuracy(svm(clean[name]), shapes.test["label"])
        tables["linear SVM"][name] = {"accuracy": right, "C": svm.penalty}
        fixed, refitted = (tables[title].setdefault(name, {"0": right}) for title in NOISY)
        for sigma in sorted(set(args.noise) - {0}):
            both = _under_noise(features_of, shapes, svm, sigma, args.seed)
            fixed[f"{sigma:g}"], refitted[f"{sigma:g}"] = both
        if objects:
            tables["LiDAR objects"][name] = _transfer(features_of, objects)
    lines = tables[NOISY[0]] | {f"{name}, refitted": row for name, row in tables[NOISY[1]].items()}
    plot_lines(folder / "noise.png", lines, "sigma of the noise", "accuracy")
    _plot_embedding(folder / "tsne.png", clean, shapes)
    return tables
