"""JAGS's own command line. Start-up, compiling and output are not timed."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from peers import CHAINS, WARMUP, timed

# Each has its monitored nodes, and its model. JAGS's normals take a precision.
MODELS = {
    "heights": (
        ["mu", "sigma"],
        """mu ~ dnorm(170, 1 / 400)
        sigma ~ dnorm(0, 1 / 100) T(0,)
        for (i in 1:length(y)) { y[i] ~ dnorm(mu, 1 / sigma^2) }""",
    ),
    "eight_schools": (
        ["mu", "tau", "z"],
        """mu ~ dnorm(0, 1 / 25)
        tau ~ dt(0, 1 / 25, 1) T(0,)
        for (j in 1:8) {
          z[j] ~ dnorm(0, 1)
          y[j] ~ dnorm(mu + tau * z[j], 1 / sigma[j]^2)
        }""",
    ),
    "coal": (
        ["s", "early", "late"],
        """for (t in 1:length(y)) {
          even[t] <- 1
          y[t] ~ dpois(ifelse(t <= s, early, late))
        }
        s ~ dcat(even)
        early ~ dgamma(1, 1)
        late ~ dgamma(1, 1)""",
    ),
    "three_sums": (
        ["x"],
        """for (j in 1:3) { x[j] ~ dunif(0, 10) }
        for (i in 1:2) { y[i] ~ dunif(0.9 * (x[i] + x[i + 1]), 1.1 * (x[i] + x[i + 1])) }""",
    ),
    "many_sums": (
        ["x"],
        """for (j in 1:120) { x[j] ~ dnorm(5, 1 / 4) }
        for (i in 1:length(y)) {
          for (k in 1:4) {
            term[i, k] <- coefficient[4 * i - 4 + k] * x[index[4 * i - 4 + k] + 1]
          }
          y[i] ~ dnorm(term[i, 1] + term[i, 2] + term[i, 3] + term[i, 4], 1)
        }""",
    ),
}
STARTS = {"three_sums": "x <- c(4.3, 4.3, 4.3)\n"}


def prepare(name, data, modules=""):
    nodes, model = MODELS[name]

    def run(seed, draws):
        files = {
            "model": f"model {{\n{model}\n}}",
            "data": "".join(
                f"{key} <- c({', '.join(map(str, v.flat))})\n" for key, v in data.items()
            ),
        }
        start = f'{modules}\nmodel in "model"\ndata in "data"\ncompile, nchains({CHAINS})\n'
        for chain in range(1, CHAINS + 1):
            files[f"init{chain}"] = (
                f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {10 * seed + chain}\n'
            ) + STARTS.get(name, "")
            start += f'parameters in "init{chain}", chain({chain})\n'
        start += "initialize\n"
        work = f"update {WARMUP}\n" + "".join(f"monitor {n}\n" for n in nodes) + f"update {draws}\n"
        with tempfile.TemporaryDirectory() as folder:

            def jags(script):
                for file, text in {**files, "script": script + "exit\n"}.items():
                    Path(folder, file).write_text(text)
                return timed(
                    subprocess.run, ["jags", "script"], cwd=folder, check=True, capture_output=True
                )[0]

            seconds = jags(start + work + "coda *\n")
            if seconds < 2:  # writing the draws out is then a part worth leaving out
                seconds = jags(start + work)
            seconds -= min(jags(start) for _ in range(3))
            chains = [np.loadtxt(f"{folder}/CODAchain{k}.txt")[:, 1] for k in range(1, CHAINS + 1)]
        return seconds, np.reshape(chains, (CHAINS, -1, draws)).transpose(0, 2, 1)

    return run
