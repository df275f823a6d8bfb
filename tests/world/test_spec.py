import dataclasses

import pytest

from tests.worlds import Windy
from worldbridge import InvalidInput
from worldbridge.worlds.spec import WorldSpec


def from_another_python(world):
    return dataclasses.replace(WorldSpec.of(world), python="3.0")


def test_a_lambda_from_another_version_of_python_is_refused_instead_of_crashing_the_worker():
    with pytest.raises(InvalidInput, match=r"from Python 3\.0.*file\.py:factory"):
        from_another_python(lambda: Windy()).unpack()


@pytest.mark.parametrize("world", ["CartPole-v1", Windy])
def test_what_is_found_by_name_crosses_versions_of_python(world):
    assert from_another_python(world).unpack() == (world, {})
