"""A stand-in for TensorRT's runtime. It tests our own handling and proves nothing of TensorRT."""

from dataclasses import dataclass, field


@dataclass
class Context:
    refuses: str = ""
    shapes: dict = field(default_factory=dict)
    addresses: dict = field(default_factory=dict)
    run: object = None

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return self.refuses != "shape"

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return self.refuses != "address"

    def execute_async_v3(self, stream):
        if self.run:
            self.run(self, stream)
        return self.refuses != "run"


@dataclass
class Engine:
    refuses: str = ""
    run: object = None

    def create_execution_context(self):
        return None if self.refuses == "context" else Context(self.refuses, run=self.run)


class Runtime:
    """Takes anything that is long enough to be an engine."""

    def deserialize_cuda_engine(self, plan):
        return plan if len(plan) > 1000 else None
