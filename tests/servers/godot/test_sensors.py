import numpy as np
import pytest

import worldbridge
from worldbridge import SimulatorError


@pytest.fixture(scope="module")
def seen(game):
    with game.launch("senses") as env:
        return env.reset(seed=0)[0]


@pytest.mark.parametrize("fan", ["rays2", "rays3"])
def test_a_ray_fan_goes_from_left_to_right_and_ignores_its_carrier(seen, fan):
    assert seen[fan] == pytest.approx([0, 0, 0.84, 1, 0.94, 0], abs=0.005)


def test_a_ray_cone_goes_from_its_top_row_down(seen):
    # A ball is ahead, one is to the right, and one is above and ahead.
    assert np.argwhere(seen["cone"].reshape(3, 3)).tolist() == [[0, 1], [1, 1], [1, 2]]


def test_a_full_circle_has_a_ray_straight_ahead(seen):
    assert seen["circle"][2] == pytest.approx(0.84, abs=0.005)


def test_a_sensor_may_keep_to_the_worlds_axes_as_its_carrier_turns(seen):
    assert seen["upright"] == pytest.approx([0.88, 0, 0, 0.68], abs=0.005)


def test_the_nearest_of_a_group_come_first_with_their_direction_and_velocity(seen):
    ahead, to_the_left = [0.6, 1, 0, 0, 0], [0.4, 0, -1, 0.5, 0]
    assert seen["nearest2"] == pytest.approx([*ahead, *to_the_left, *[0] * 5], abs=0.02)
    assert seen["nearest3"] == pytest.approx([0.8, 0, 0, -1, *[0] * 17], abs=1e-5)


def test_a_grid_turns_with_its_carrier(seen):
    assert np.argwhere(seen["grid3"].reshape(5, 5)).tolist() == [[0, 2], [2, 3]]
    assert np.argwhere(seen["grid2"].reshape(5, 5)).tolist() == [[2, 4]]


def test_a_relative_position_is_along_the_sensors_own_axes(seen):
    assert seen["to3"] == pytest.approx([0, 0, -0.2], abs=1e-5)
    assert seen["to2"] == pytest.approx([0.2, 0], abs=1e-5)


def test_a_camera_says_that_it_needs_a_display(game):
    with pytest.raises(SimulatorError, match=r"needs a display.*headless=False"):
        game.launch("cameras")


def test_cameras_show_this_step_and_not_the_last(game, display):
    with game.launch("cameras", headless=False, godot=display) as env:
        for seed in (0, 1):
            pictures, side = env.reset(seed=seed)[0], 0
            for action in (1, 0, 1, 1):
                for name, picture in pictures.items():
                    assert (picture.shape, picture.dtype) == ((32, 48, 3), np.uint8)
                    rows, columns = np.nonzero((picture[..., 0] > 200) & (picture[..., 1] < 60))
                    assert len(rows) > 10, name
                    assert rows.max() < 16, name
                    assert set(columns // 24) == {side}, name
                pictures, side = env.step(action)[0], action


def test_a_scene_renders_in_a_window(game, display):
    settings = {"godot": display, "window": True, "render_mode": "rgb_array"}
    with worldbridge.launch(game.world, **settings) as env:
        env.reset(seed=0)
        env.step(0)
        red, green, blue = env.render().astype(int).transpose(2, 0, 1)
    assert red.shape == (540, 720)
    assert (red > 2 * green + 40).sum() > 100
    assert (blue > 2 * red + 40).sum() > 100


@pytest.mark.parametrize(("space", "ahead"), [("2D", "Vector2.RIGHT"), ("3D", "Vector3.FORWARD")])
def test_a_ray_passes_through_a_carrier_that_it_starts_outside(own_game, space, ahead):
    shape = {"2D": "CircleShape2D", "3D": "SphereShape3D"}[space]
    script = f"""var fan = RLRayFan{space}.new()
func _ready():
    for distance in [200, 100]:
        var body = StaticBody{space}.new()
        body.add_child(CollisionShape{space}.new())
        body.get_child(0).shape = {shape}.new()
        body.get_child(0).shape.radius = 20
        body.get_child(0).transform.origin = {ahead} * distance
        add_child(body)
    fan.rays = 1
    fan.length = 360
    get_child(1).add_child(fan)
func set_action(_action):
    pass
func get_data(_request, _storage):
    return fan.read()
"""
    own_game.add_agent("carried", script)
    with own_game.launch("carried") as env:
        assert [env.reset()[0][0], env.step(0)[0][0]] == pytest.approx([0.5, 0.5], abs=0.005)
