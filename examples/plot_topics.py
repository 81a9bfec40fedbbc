"""
Topics and their anchor words
=============================

Words lie in a cone, as the nodes of a graph do, and its corners are the anchor words: those that
one topic alone uses. The documents here are drawn from three topics that share some of their words.
"""

# %%
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_graphlearn import SVMConeTopics
from sklearn_graphlearn.plot import ConeDisplay, TopicWordsDisplay

themes = [
    "oven butter flour recipe sauce simmer dough garlic whisk roast pastry onion broth skillet "
    "season score beat bowl plate stock rise yield cut share fresh time good",
    "goal referee striker league coach stadium penalty keeper tackle midfield trophy fans whistle "
    "season score beat bowl plate loss rally transfer club cut record fresh time good",
    "dividend investor bond inflation profit bank merger equity lender currency earnings audit "
    "stock rise yield share loss rally transfer beat cut record fresh time good",
]
random = np.random.default_rng(0)
documents = [
    " ".join(
        word
        for theme, length in zip(themes, random.multinomial(60, mix), strict=True)
        for word in random.choice(theme.split(), length)
    )
    for mix in random.dirichlet([0.3] * len(themes), size=500)
]
print(documents[0][:90], "...")

# %%
# The estimator takes the place of ``LatentDirichletAllocation`` after a vectoriser, and can choose
# the number of topics.
model = make_pipeline(CountVectorizer(), SVMConeTopics("auto", random_state=0)).fit(documents)
words = model[0].get_feature_names_out()
model[-1].topic_summary(words, n_words=4)

# %%
# The words that set each topic apart:
TopicWordsDisplay.from_estimator(model[-1], words)

# %%
# A word of one topic lies at its corner, a word of two on the side between theirs, and a word of
# all three in the middle.
display = ConeDisplay.from_estimator(model)
positions = dict(zip(words, display.points_.get_offsets(), strict=True))
for word in ["season", "stock", "rally", "time"]:
    display.ax_.annotate(word, positions[word], (8, 6), textcoords="offset points", style="italic")

# %%
# New documents get their shares of the topics.
new = ["whisk the butter and flour", "the club and its coach", "a bank merger, a stadium, a trophy"]
pd.DataFrame(model.transform(new), index=new).add_prefix("topic ").round(2)
