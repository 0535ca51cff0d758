"""What is timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """`clouds` counts every sub-domain and view. `gpu` marks the cases of `make bench-gpu`.

    `dense` is the points of the source's objects, if they have more. The `method` "parts" stands for that recipe.
    """

    method: str
    backbone: str
    clouds: int = 32
    points: int = 1024
    train: bool = True
    bfloat16: bool = False
    gpu: bool = False
    dense: int | None = None

    @property
    def name(self) -> str:
        kind = "train" if self.train else "infer"
        more = f"/of{self.dense}" * bool(self.dense) + "/bf16" * self.bfloat16
        return f"{kind}/{self.method}/{self.backbone}/{self.clouds}x{self.points}{more}"


_MAIN = ("dgcnn", "pointnet")
_OTHER = ("point_transformer", "kpconv", "pointmlp")
_PRETEXTS = ("rs", "defrec", "gast", "slt", "glrv")

CASES = [
    *(Case("virtual_scan", "multiview", train=train, gpu=True) for train in (True, False)),
    Case("virtual_scan", "multiview", 48, dense=4096),
    Case("virtual_scan", "multiview", 320),
    Case("virtual_scan", "multiview", 1, train=False),
    *(Case("parts", "pointnet", clouds, 192, dense=2048, gpu=clouds == 48) for clouds in (48, 480)),
    *(Case(method, "pointnet", clouds) for method in _PRETEXTS for clouds in (32, 320)),
    *(Case(method, backbone, gpu=method != "sug") for backbone in _MAIN for method in ("source_only", "sug", "pdg")),
    *(Case("source_only", backbone, train=False, gpu=True) for backbone in _MAIN),
    *(Case("source_only", backbone, bfloat16=True) for backbone in _MAIN),
    *(Case(method, backbone) for backbone in _MAIN for method in ("virtual_scan", "dann", "pointdan")),
    Case("metasets", "dgcnn", 8, 512),
    Case("metasets", "pointnet"),
    *(Case(method, backbone, train=False) for backbone in _MAIN for method in ("pdg", "pointdan")),
    *(Case("source_only", backbone, 4, train=train) for train in (True, False) for backbone in _OTHER),
    *(Case("sug", backbone, 64) for backbone in ("point_transformer", "pointmlp")),
    Case("pdg", "dgcnn", 64, 2048),
    Case("source_only", "dgcnn", 7, 333),
    Case("source_only", "dgcnn", 2, 8192),
    Case("source_only", "dgcnn", 1, 1024, train=False),
    Case("source_only", "pointnet", 128, 256),
    Case("source_only", "pointnet", 3, 5001),
    Case("source_only", "pointnet", 1, 256, train=False),
]
