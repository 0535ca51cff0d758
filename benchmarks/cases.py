"""What is timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """`clouds` counts every sub-domain and view. `gpu` marks the cases of `make bench-gpu`."""

    method: str
    backbone: str
    clouds: int = 32
    points: int = 1024
    train: bool = True
    bfloat16: bool = False
    gpu: bool = False

    @property
    def name(self) -> str:
        kind = "train" if self.train else "infer"
        return f"{kind}/{self.method}/{self.backbone}/{self.clouds}x{self.points}" + "/bf16" * self.bfloat16


_MAIN = ("dgcnn", "pointnet")
_OTHER = ("point_transformer", "kpconv", "pointmlp")

CASES = [
    *(Case(method, backbone, gpu=method != "sug") for backbone in _MAIN for method in ("source_only", "sug", "pdg")),
    *(Case("source_only", backbone, train=False, gpu=True) for backbone in _MAIN),
    *(Case("source_only", backbone, bfloat16=True) for backbone in _MAIN),
    *(Case(method, backbone) for backbone in _MAIN for method in ("virtual_scan", "dann", "pointdan")),
    Case("metasets", "dgcnn", 8, 512),
    Case("metasets", "pointnet"),
    *(Case(method, backbone, train=False) for backbone in _MAIN for method in ("pdg", "pointdan")),
    *(Case("source_only", backbone, 4, train=train) for train in (True, False) for backbone in _OTHER),
    Case("pdg", "dgcnn", 64, 2048),
    Case("source_only", "dgcnn", 7, 333),
    Case("source_only", "dgcnn", 2, 8192),
    Case("source_only", "dgcnn", 1, 1024, train=False),
    Case("source_only", "pointnet", 128, 256),
    Case("source_only", "pointnet", 3, 5001),
    Case("source_only", "pointnet", 1, 256, train=False),
]
