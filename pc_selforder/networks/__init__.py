"""The networks as torch modules, for training and the `cuda` back end."""

from safetensors.torch import load_file
from torch import nn

from pc_selforder.model import READS, XYZ, Model
from pc_selforder.networks.dgcnn import Dgcnn
from pc_selforder.networks.encoder import EdgeEncoder
from pc_selforder.networks.pointnet import PointScorer
from pc_selforder.networks.scorer import CellScorer

NETWORKS = {network.kind: network for network in (CellScorer, EdgeEncoder, PointScorer, Dgcnn)}


def load_network(model: Model, name: str) -> nn.Module:
    """A model folder's "scorer" or "encoder", with its weights."""
    entry = model.manifest[name]
    reads = {} if READS[entry["kind"]] == XYZ else {"statistics": entry["statistics"]}
    network = NETWORKS[entry["kind"]](**entry["shape"], **reads)
    network.load_state_dict(load_file(model.weights(name)))
    return network.eval()
