"""Every layer runs where the formula has it, and every tensor over edges is built whole."""

from benchmarks.textbook.layers import gather, nearest
from pointdg.backbones import point_transformer
from pointdg.backbones.base import Level


class Attention(point_transformer.Attention):
    def forward(self, level: Level) -> Level:
        positions, x = level
        graph = nearest(positions, positions, self.k)
        entered = self.enter(x)
        q, k, v = self.query(entered), gather(self.key(entered), graph), gather(self.value(entered), graph)
        code = self.position_out(self.position_in(positions[:, :, None] - gather(positions, graph)).relu_())
        scores = self.score_out(self.score_in(q[:, :, None] - k + code).relu_())
        attention = (scores / q.shape[-1] ** 0.5).softmax(2)
        return Level(positions, x + self.leave((attention * (v + code)).sum(2)))


TWINS = {point_transformer.Attention: Attention}
