"""Features laid out in the plane."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE


def embed_2d(features: np.ndarray, seed: int = 0) -> np.ndarray:
    """(n, 2): PCA to at most 50 dimensions, then t-SNE."""
    if not np.ptp(features, axis=0).any():
        return np.zeros((len(features), 2))
    reduced = PCA(min(50, *features.shape), random_state=seed).fit_transform(features)
    return TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=seed).fit_transform(reduced)
