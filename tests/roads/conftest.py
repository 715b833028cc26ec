import pytest

from tadoru import roads

TRAINING = 600


@pytest.fixture(scope="session")
def town():
    return roads.generate_town(side=8, trips=2600, seed=1)


@pytest.fixture(scope="session")
def network(town):
    return roads.read_network(town.links, town.nodes)


@pytest.fixture(scope="session")
def model(town, network):
    return roads.fit(network, town.trips[:TRAINING], workers=1)


@pytest.fixture(scope="session")
def held_out(town):
    return town.trips[TRAINING:]
