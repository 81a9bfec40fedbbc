"""SVMConeTopics beside scikit-learn's topic models: python -m benchmarks.topics [CORPUS ...]"""

import argparse
import time

import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from sklearn.utils import Bunch

from benchmarks.common import data_file, show
from sklearn_graphlearn import SVMConeTopics
from sklearn_graphlearn.metrics import membership_error
from testbed.communities import read_corpus


def make_corpus(n_documents, n_words, n_topics, length):
    """Documents drawn from the model of latent Dirichlet allocation."""
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(n_words, 0.05), n_topics)
    weights = random.dirichlet(np.full(n_topics, 1 / n_topics), n_documents)
    lengths = random.multinomial(length, weights).T
    documents = np.concatenate([np.repeat(np.arange(n_documents), used) for used in lengths])
    words = np.concatenate(
        [random.choice(n_words, n.sum(), p=topic) for n, topic in zip(lengths, topics, strict=True)]
    )
    entries = np.ones(len(words)), (documents.astype(np.int32), words.astype(np.int32))
    counts = sparse.csr_array(entries, shape=(n_documents, n_words))
    return Bunch(counts=counts, topics=topics, weights=weights)


def compare(title, counts, n_topics, score, n_peer_seeds):
    """Time is the processor's; agreement is the NMI of the top topics under two seeds."""
    tfidf = TfidfTransformer().fit_transform(counts)
    nmf = NMF(n_topics, beta_loss="kullback-leibler", solver="mu")
    models = {
        "SVMConeTopics": (SVMConeTopics(n_topics), counts, 3),
        "SVMConeTopics, auto": (SVMConeTopics("auto"), counts, 1),
        "NMF, default loss, on tf-idf": (NMF(n_topics), tfidf, n_peer_seeds),
        "LatentDirichletAllocation": (LatentDirichletAllocation(n_topics), counts, n_peer_seeds),
        "NMF": (nmf, counts, n_peer_seeds),
        "NMF on tf-idf": (nmf, tfidf, n_peer_seeds),
    }
    if title.startswith("Generated"):  # its score needs the true number
        del models["SVMConeTopics, auto"]
    if counts.nnz > 10**6:  # it would take minutes
        del models["LatentDirichletAllocation"]
    rows = []
    for name, (model, X, n_seeds) in models.items():
        times, scores, tops = [], [], []
        for seed in range(n_seeds):
            start = time.process_time()
            tops.append(model.set_params(random_state=seed).fit_transform(X).argmax(axis=1))
            times.append(time.process_time() - start)
            scores.append(score(model, tops[-1]))
        agreement = normalized_mutual_info_score(*tops[:2]) if n_seeds > 1 else np.nan
        rows.append(
            {"model": name, "score": np.mean(scores), "agreement": agreement, "seconds": min(times)}
        )
        rows[-1]["time ratio"] = min(times) / rows[0]["seconds"]
        rows[-1]["topics"] = len(model.components_)
    show(title, rows)


def run(name, n_peer_seeds):
    if name == "generated":
        corpus = make_corpus(5000, 5000, 20, length=100)

        def error(model, _):
            return membership_error(corpus.topics.T, normalize(model.components_, "l1").T)

        compare("Generated: l1 error of the topics", corpus.counts, 20, error, n_peer_seeds)
    else:
        counts, classes = read_corpus(data_file(f"text/{name}_counts.npz"))

        def nmi(_, tops):
            return normalized_mutual_info_score(classes, tops)

        compare(f"{name}: NMI of the top topic", counts, len(set(classes)), nmi, n_peer_seeds)


if __name__ == "__main__":
    corpora = ["bbc", "agnews", "newsgroups", "r8", "stackoverflow", "generated"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=corpora, help=f"any of {corpora}")
    parser.add_argument("--peer-seeds", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.corpora:
        run(name, arguments.peer_seeds)
