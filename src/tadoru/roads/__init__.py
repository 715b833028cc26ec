"""Link times, ETAs and routes on a real network, from trips that give only a total."""

from tadoru.files.cells import Spelling
from tadoru.files.lock import locked
from tadoru.roads.answers.changes import changes
from tadoru.roads.answers.exports.graphml import write_graphml
from tadoru.roads.answers.exports.osrm import write_osrm
from tadoru.roads.answers.learner import RouteLearner
from tadoru.roads.answers.links import link_times, write_links
from tadoru.roads.answers.matrix import Matrix, matrix
from tadoru.roads.answers.prediction import Evaluation, evaluate, predict
from tadoru.roads.answers.routing import Route, route
from tadoru.roads.model.convergence import Convergence, convergence
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.fitting import fit, update
from tadoru.roads.model.storage import load, save
from tadoru.roads.network.detect import read_network
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.inputs import read_inputs
from tadoru.roads.trips.path_table import match
from tadoru.roads.trips.reading import read_trips
from tadoru.roads.trips.town import Town, generate_town

__all__ = [
    "Convergence",
    "Evaluation",
    "Matrix",
    "Model",
    "RoadNetwork",
    "Route",
    "RouteLearner",
    "Spelling",
    "Town",
    "changes",
    "convergence",
    "evaluate",
    "fit",
    "generate_town",
    "link_times",
    "load",
    "locked",
    "match",
    "matrix",
    "predict",
    "read_inputs",
    "read_network",
    "read_trips",
    "route",
    "save",
    "update",
    "write_graphml",
    "write_links",
    "write_osrm",
]
