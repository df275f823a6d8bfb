import collections
import contextlib
import enum
import struct
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from worldbridge import InvalidInput, ProtocolError
from worldbridge.protocol.data_types import CODES
from worldbridge.protocol.values import decode_value, encode_value

dtypes = st.sampled_from(list(CODES))
leaves = st.one_of(
    *(
        st.none(),
        st.booleans(),
        st.integers(-(2**200), 2**200),
        st.floats(),
        st.text(),
        st.binary(),
    ),
    dtypes.flatmap(npst.from_dtype),
    npst.arrays(dtypes, npst.array_shapes(min_dims=0, min_side=0, max_side=3)),
)
keys = st.text() | st.integers() | st.tuples(st.integers(), st.text())
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=12,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def fingerprint(value):
    """Equal only for values with the same types, order and bits."""
    if isinstance(value, dict):
        return [dict, *((key, fingerprint(item)) for key, item in value.items())]
    if isinstance(value, list | tuple):
        return [type(value), *map(fingerprint, value)]
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return type(value), struct.pack("d", value) if isinstance(value, float) else value


@seeded
@given(values)
def test_a_value_comes_back_with_its_types_order_and_bits(value):
    assert fingerprint(decode_value(encode_value(value))) == fingerprint(value)


@seeded
@given(values, st.data())
def test_damaged_bytes_give_a_value_or_a_protocol_error(value, data):
    damaged = bytearray(encode_value(value))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(ProtocolError):
        assert encode_value(decode_value(bytes(damaged)))


Mode = enum.Enum("Mode", "WALK RUN")
Point = collections.namedtuple("Point", "x y")
python_values = st.one_of(
    *(st.dates(), st.datetimes(), st.times(), st.timedeltas(), st.uuids(), st.fractions()),
    *(st.decimals(allow_nan=False), st.complex_numbers(allow_nan=False), st.sampled_from(Mode)),
    *(st.sets(keys), st.frozensets(keys), st.builds(Point, keys, st.dates())),
    st.builds(collections.deque, st.lists(keys), st.none() | st.integers(0, 9)),
    st.builds(Path, st.text("ab/.")),
    npst.arrays(
        npst.unicode_string_dtypes(max_len=3) | npst.datetime64_dtypes() | npst.integer_dtypes(),
        npst.array_shapes(min_side=0, max_side=3),
    ),
)


@seeded
@given(st.dictionaries(keys, python_values, max_size=3))
def test_between_pythons_everyday_types_come_back_too(value):
    assert fingerprint(decode_value(encode_value(value, python=True))) == fingerprint(value)


@seeded
@given(python_values, st.data())
def test_damaged_python_values_give_a_value_or_a_protocol_error(value, data):
    damaged = bytearray(encode_value(value, python=True))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(ProtocolError):
        assert encode_value(decode_value(bytes(damaged)), python=True)


def test_a_strided_array_comes_back_writable():
    array = np.arange(12).reshape(3, 4).T[::2]
    back = decode_value(encode_value(array))
    assert back.flags.writeable
    assert np.array_equal(back, array)


def test_subclasses_travel_as_their_plain_types():
    Color = enum.IntEnum("Color", "RED")
    Mood = enum.StrEnum("Mood", "CALM")
    point = collections.namedtuple("Point", "x y")(1, 2)
    value = collections.OrderedDict(a=Color.RED, b=Mood.CALM, c=point, d=np.str_("e"))
    assert decode_value(encode_value(value)) == {"a": 1, "b": "calm", "c": (1, 2), "d": "e"}


def test_an_object_is_refused_with_its_place():
    with pytest.raises(InvalidInput, match=r"\['a'\]\[1\] is of type set"):
        encode_value({"a": [0, {1}]})


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(InvalidInput, match="contains itself"):
        encode_value(loop)


def test_nesting_past_the_limits_is_refused_by_name():
    tuples = msgpack.packb([])
    for _ in range(2000):
        tuples = msgpack.packb([msgpack.ExtType(3, tuples)])
    with pytest.raises(ProtocolError, match="limit of 32"):
        decode_value(tuples)
    with pytest.raises(ProtocolError, match="limit of 1,024"):
        decode_value(b"\x91" * 5000 + b"\xc0")
