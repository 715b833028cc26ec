from posteriors import EXACT, POSTERIORDB

import tadoru
from peers import timed

MODELS = EXACT | POSTERIORDB


def prepare(name, data):
    arguments = MODELS[name](data)

    def run(seed, draws):
        seconds, result = timed(
            tadoru.sample, **arguments, draws=draws, workers=1, seed=seed, progress=False
        )
        return seconds, result.draws

    return run
