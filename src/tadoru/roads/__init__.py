"""Link times, ETAs and routes on a real network, from trips that give only a total."""

from tadoru.files.cells import Spelling
from tadoru.roads.convergence import Convergence, convergence
from tadoru.roads.fitting import fit, update
from tadoru.roads.formats.detect import read_network
from tadoru.roads.learner import RouteLearner
from tadoru.roads.links import link_times, write_links
from tadoru.roads.model import Model
from tadoru.roads.network import RoadNetwork
from tadoru.roads.prediction import Evaluation, evaluate, predict
from tadoru.roads.reading import read_trips
from tadoru.roads.routing import Route, route
from tadoru.roads.storage import load, save
from tadoru.roads.town import Town, generate_town

__all__ = [
    "Convergence",
    "Evaluation",
    "Model",
    "RoadNetwork",
    "Route",
    "RouteLearner",
    "Spelling",
    "Town",
    "convergence",
    "evaluate",
    "fit",
    "generate_town",
    "link_times",
    "load",
    "predict",
    "read_network",
    "read_trips",
    "route",
    "save",
    "update",
    "write_links",
]
