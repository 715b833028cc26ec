"""The commands for real networks."""

from tadoru.cli.roads.answers import changes, evaluate, links, predict
from tadoru.cli.roads.export import export
from tadoru.cli.roads.fitting import fit, match, update, upgrade
from tadoru.cli.roads.maps import network_map, route
from tadoru.cli.roads.matrix import matrix

COMMANDS = (
    *(fit, match, update, upgrade),
    *(predict, evaluate, links, changes, route, matrix, network_map, export),
)
