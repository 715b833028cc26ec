"""Turn Numba's account of a failed compilation into a short message about the user's line."""

import linecache
import re
from pathlib import Path
from typing import Any

import numba

from tadoru.compiled.sources import PACKAGE_ROOT

GENERATED = str(PACKAGE_ROOT / "<adapter>")  # the file name for code that the package writes

_PLACE = re.compile(r'File "([^"]+)", line (\d+)|at (\S+) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_WRONG_PRODUCT = re.compile(r"only supported on float and complex|must all have the same dtype")
_NOT_A_REASON = ("Failed in ", "During: ", "Pass ")

# scipy.stats name: how tadoru.logpdf spells it
_REPLACEMENTS = {
    "norm": "normal(x, mean, sd)",
    "halfnorm": "half_normal(x, sd)",
    "lognorm": "lognormal(x, log_mean, log_sd)",
    "t": "student_t(x, df, centre, scale)",
    "cauchy": "cauchy(x, centre, scale)",
    "halfcauchy": "half_cauchy(x, scale)",
    "laplace": "laplace(x, centre, scale)",
    "uniform": "uniform(x, low, high)",
    "expon": "exponential(x, rate)",
    "gamma": "gamma(x, shape, rate)",
    "invgamma": "inverse_gamma(x, shape, scale)",
    "beta": "beta(x, a, b)",
    "bernoulli": "bernoulli(x, chance)",
    "binom": "binomial(x, trials, chance)",
    "poisson": "poisson(x, mean)",
    "nbinom": "negative_binomial(x, successes, chance)",
    "multivariate_normal": "multivariate_normal(x, mean, covariance)",
}
_SCIPY_CALL = re.compile(rf"\b({'|'.join(_REPLACEMENTS)})(?:\(.*\))?\.(?:log)?p[dm]f\b")


def _is_users_file(file: str) -> bool:
    libraries = PACKAGE_ROOT, Path(numba.__file__).parent
    return not any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in libraries)


def explain(error: Exception, function: Any) -> str:
    text, code = _COLOUR.sub("", str(error)), getattr(function, "py_func", function).__code__
    places = [(match[1] or match[3], int(match[2] or match[4])) for match in _PLACE.finditer(text)]
    # Numba reports the innermost place first, which may be inside its own version of NumPy.
    theirs = (place for place in places if _is_users_file(place[0]))
    file, number = next(theirs, (code.co_filename, code.co_firstlineno))
    source = linecache.getline(file, number).strip()

    reasons = [line.strip() for line in text.splitlines()]
    reasons = [line for line in reasons if line and not line.startswith(_NOT_A_REASON)]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
    lines = [f"Numba cannot compile {code.co_name}: {file}, line {number}", f"    {source}", reason]
    if "readonly" in reason and "setitem" in reason:
        lines.append("Parameters and data cannot be written to; change a copy instead.")
    if _WRONG_PRODUCT.search(text):
        lines.append("A matrix product needs an array of float64 on one side: use .astype(float).")
    for name in dict.fromkeys(_SCIPY_CALL.findall(source)):
        lines.append(
            f"scipy.stats cannot be compiled. For {name}, use tadoru.logpdf.{_REPLACEMENTS[name]}, "
            "which also sums over arrays."
        )
    lines.append("Rewrite the line, or pass compiled=False to run it as ordinary, slower Python.")
    return "\n".join(lines)
