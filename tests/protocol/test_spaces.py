import contextlib

import pytest
from google.protobuf.message import DecodeError
from gymnasium import Space, spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.worlds import every_space
from worldbridge import InvalidInput, ProtocolError
from worldbridge.protocol import wire
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import layout_of
from worldbridge.protocol.rows import Form, pack_rows, unpack_rows
from worldbridge.protocol.spaces import decode_space, encode_space

nested_spaces = st.recursive(
    st.sampled_from(list(every_space().values())),
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        st.lists(inner, min_size=1, max_size=3).map(spaces.OneOf),
        st.dictionaries(st.text(max_size=2), inner, max_size=3).map(spaces.Dict),
        inner.map(spaces.Sequence),
    ),
    max_leaves=4,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(nested_spaces, st.integers(1, 3))
def test_a_space_and_its_samples_come_back_exactly(space, rows):
    back = decode_space(encode_space(space))
    assert (back, repr(back)) == (space, repr(space))
    space.seed(0)
    samples, layouts = [space.sample() for _ in range(rows)], [layout_of(back)] * rows
    packed, _ = pack_rows(layouts, samples, "it", Form.PACKED)
    assert data_equivalence(unpack_rows(layouts, b"".join(packed), b""), samples, exact=True)


@seeded
@given(nested_spaces, st.binary(max_size=64))
def test_random_bytes_give_a_sample_or_a_protocol_error(space, data):
    with contextlib.suppress(ProtocolError):
        assert len(unpack_rows([layout_of(space)], data, b"")) == 1


@seeded
@given(nested_spaces, st.data())
def test_a_damaged_space_gives_a_space_or_a_protocol_error(space, data):
    damaged = bytearray(encode_space(space).SerializeToString())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(ProtocolError, DecodeError):
        assert layout_of(decode_space(pb.Space.FromString(bytes(damaged))))


@seeded
@given(st.integers(0, 40_000), st.lists(st.floats(allow_nan=False), min_size=1, max_size=200))
def test_a_hand_written_response_is_the_protobuf_that_any_language_reads(size, rewards):
    observations, ended = bytes(range(256)) * (size // 256), [reward > 0 for reward in rewards]
    scores = wire.pack_scores(rewards, ended, ended[::-1])
    data = b"".join(wire.outcome_response([observations], b"", b"\x90", scores))
    outcome = pb.Outcome(rewards=rewards, terminated=ended, truncated=ended[::-1], infos=b"\x90")
    assert pb.Response.FromString(data) == pb.Response(observations=observations, outcome=outcome)
    response, view = wire.read_response(data)
    assert (response.outcome, bytes(view)) == (outcome, observations)


def test_a_custom_space_of_strings_becomes_text_and_any_other_is_refused():
    assert "go to the red listener" in decode_space(encode_space(Space(dtype=str)))
    with pytest.raises(InvalidInput, match="not one of Gymnasium's own spaces"):
        encode_space(Space())


@pytest.mark.parametrize("name", every_space())
def test_any_space_can_be_an_envs_whole_space(name):
    space = every_space()[name]
    assert layout_of(space).space == space
