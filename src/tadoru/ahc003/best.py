import numpy as np
from tadoru.ahc003.grid import grid_network, spell_path
from tadoru.ahc003.rules import *
from tadoru.arrays import Rows
from tadoru.graph.alternatives import close_calls, plateau_routes
from tadoru.graph.shortest import _search
from tadoru.sums.lines.tracker import LineTracker, T
from tadoru.sums.lines.deviations import join_rows
from tadoru.sums.noise import Within
from tadoru.sums.priors import Uniform

ENDS = np.array(edge_ends()).sum(1).tolist()
DEF = dict(mode=1, gamma=1.1, gpow=1.0, refits=32, power=1.6, draws=200, K=10, beta=0.3, kappa=0.2, alpha=1.3, rho=0.7, J=192, vpow=1, sources=32, dn=0.8, greedy=1, stake=0.5,t0=30, inflate=1.0,
  mix=0.2, step=0.75, agree=0.05, negligible=0.15, warm=0.1)

class BestSolver:
    def __init__(self, seed=0, **kw):
        self.p = p = {**DEF, **kw}
        for k in T: T[k] = p[k]
        self.tr = LineTracker([LINE_LENGTH] * LINES, Uniform(1000, 9000), Uniform(100, 2000), draws=p["draws"], seed=seed, dtype=np.float32)
        self.when = {max(int(QUERIES * (k / (p["refits"] + 1)) ** p["power"]), 2 * k) for k in range(1, p["refits"] + 1)}
        self.t = 0
        self.rng = np.random.default_rng(seed + 1)
        t = np.arange(QUERIES)
        w = SCORE_DECAY ** -t * (t + p["t0"]) ** -float(p["alpha"])
        self.future = (w[::-1].cumsum()[::-1] - w) / w
        self.future *= 600 / self.future[250]
        self.noise = Within(NOISE)
        self.probe()

    def probe(self):
        p, tr = self.p, self.tr
        if not p["mode"]: return
        n = p["sources"]
        vals = tr.draws.values[np.linspace(0, len(tr.draws.values) - 1, n).astype(int)]
        vals = tr.means + p["inflate"] * (vals - tr.means)
        possible = np.maximum(vals + (self.rng.random(vals.shape) * 2 - 1) * p["dn"] * tr.draws.spreads.mean(), 500)
        src = self.rng.integers(0, 900, n)
        tg = self.rng.integers(0, 900, (n, 200))
        near = abs(tg // 30 - src[:, None] // 30) + abs(tg % 30 - src[:, None] % 30) < 10
        tg = np.take_along_axis(tg, np.argsort(near, axis=1, kind="stable"), 1)[:, : int(1.2 * p["J"] / n)].copy()
        rows, self.tried = close_calls(grid_network(), np.maximum(tr.means, 500), possible, src, tg, p["J"])
        tr.focus(rows)
        if p["stake"]:
            Z = tr._focus.covariances.reshape(60, 29, -1)
            Z = np.diff(Z, axis=1, prepend=np.float32(0)).reshape(1740, -1)
            r = np.sqrt(np.einsum("ij,ij->i", Z, Z) / (tr.variances + tr._deviation_variance))
            self.stake = (r / r.mean()) ** p["stake"]

    def answer(self, q):
        p, tr, net = self.p, self.tr, grid_network()
        sd = np.sqrt(tr.variances)
        if p["stake"]: sd *= self.stake
        costs = np.maximum(tr.means - p["gamma"] * (1 - self.t / QUERIES) ** p["gpow"] * sd, 500)
        if not p["mode"]:
            self.edges = _search(net, costs, q.source, q.target)[0]
        else:
            rows = plateau_routes(net, net, costs, q.source, q.target, p["K"], p["beta"])
            if p["greedy"]:
                g = _search(net, np.maximum(tr.means, 500), q.source, q.target)[0]
                rows = Rows(np.append(rows.offsets, rows.offsets[-1] + len(g)), np.concatenate([rows.columns, g]), np.ones(rows.offsets[-1] + len(g)))
            m, v, reach = tr.appraise(rows)
            value = 0.5 * reach / (v + p["rho"] * (NOISE * m) ** 2 / 3) / self.tried
            value = (value / 1e-4) ** p["vpow"] * 1e-4 / p["vpow"]
            if p['mix']: m = m + p['mix'] * (np.add.reduceat(costs[rows.columns], rows.offsets[:-1]) - m)
            k = np.argmax(m.min() / m + p["kappa"] * self.future[self.t] * value)
            self.edges = rows.columns[rows.offsets[k] : rows.offsets[k + 1]]
        nodes = [q.source]
        for e in self.edges.tolist(): nodes.append(ENDS[e] - nodes[-1])
        return spell_path(np.array(nodes))

    def learn(self, total):
        self.tr.observe(self.edges, total, noise=self.noise)
        self.t += 1
        if self.t in self.when:
            self.tr.refit(self.p["draws"])
            self.probe()
