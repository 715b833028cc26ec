"""JAGS with its glm module, which updates the linear parts of a model in blocks."""

from functools import partial

from peers import with_jags

MODELS = ["heights", "eight_schools", "many_sums"]
prepare = partial(with_jags.prepare, modules="load glm")
