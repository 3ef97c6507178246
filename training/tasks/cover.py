"""A label-free ordering: PointNets learn where a shape lies among the others, and steer a cover."""

from pc_selforder.networks import Dgcnn
from training.papers.inference import describe, in_batches, load_encoder
from training.papers.networks.samplers import GuidedCover
from training.papers.objectives.placing import Placing, agreement, places
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    settings, device = job.settings, job.args.device
    encoder = load_encoder(job.args.model) if job.args.model else Dgcnn().eval()
    xyz = job.shapes().train["xyz"]
    features = describe(encoder, device, xyz)
    place = places(features, settings["neighbours"], settings["shape"]["dimensions"])
    objective = Placing(GuidedCover(**settings["shape"]), settings)
    network = job.train(objective, {"xyz": xyz, "place": place}, "cover")
    some = slice(None, None, len(xyz) // 500 + 1)
    cosine = agreement(in_batches(network, device, xyz[some]), place[some]).mean().item()
    return {"training shapes": {"cosine with their place": cosine}}
