"""Shape classification with DGCNN: ULD-Net's Tables 2 and 3."""

from functools import partial

from torch import Tensor, nn

from pc_selforder.networks.dgcnn import EDGE_FEATURES, SLOPE, Dgcnn
from pc_selforder.networks.layers import Perceptron
from training.papers.data.dataset import select, share_of_each_class
from training.papers.metrics import accuracy
from training.papers.objectives.labels import CloudLabels
from training.tasks.job import Job, Table, in_batches


class Network(nn.Module):
    def __init__(self, encoder: dict[str, int], classes: int) -> None:
        super().__init__()
        self.shape, self.encoder = {"encoder": encoder, "classes": classes}, Dgcnn(**encoder)
        pooled = 2 * (encoder["features"] - EDGE_FEATURES)
        self.head = Perceptron(pooled, 512, 256, outputs=classes, slope=SLOPE, dropout=0.5)

    def forward(self, xyz: Tensor) -> Tensor:
        return self.head(self.encoder.pooled(xyz))


def run(job: Job) -> Table:
    shapes, table = job.shapes(), {}
    labelled = share_of_each_class(shapes.train["label"], job.settings["labels"], job.args.seed)
    for start, network in job.starts(partial(Network, classes=len(shapes.classes))):
        if job.settings["sample"]:
            network.encoder.train_on_samples(job.settings["sample"], job.settings["points"])
        job.train(CloudLabels(network, job.settings), select(shapes.train, labelled), start)
        predicted = in_batches(network, job.args.device, shapes.test["xyz"]).argmax(1)
        table[start] = {"accuracy": accuracy(predicted, shapes.test["label"])}
    return table
