from posteriors import EXACT, LARGE, POSTERIORDB, SUMS

import tadoru
from peers import timed

MODELS = EXACT | SUMS | POSTERIORDB | LARGE


def prepare(name, data):
    arguments = None if name in SUMS else MODELS[name](data)

    def sample(**options):
        if name in SUMS:  # taking the observations in does some of the work, so it is timed too
            return SUMS[name](data).sample(**options)
        return tadoru.sample(**arguments, **options)

    def run(seed, draws):
        seconds, result = timed(sample, draws=draws, workers=1, seed=seed, progress=False)
        return seconds, result.draws

    return run
