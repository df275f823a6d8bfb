from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StatePart(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATE_PART_UNSPECIFIED: _ClassVar[StatePart]
    STATE_PART_WRAPPERS: _ClassVar[StatePart]
    STATE_PART_RANDOM: _ClassVar[StatePart]

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DATA_TYPE_UNSPECIFIED: _ClassVar[DataType]
    DATA_TYPE_FLOAT32: _ClassVar[DataType]
    DATA_TYPE_FLOAT64: _ClassVar[DataType]
    DATA_TYPE_FLOAT16: _ClassVar[DataType]
    DATA_TYPE_INT8: _ClassVar[DataType]
    DATA_TYPE_INT16: _ClassVar[DataType]
    DATA_TYPE_INT32: _ClassVar[DataType]
    DATA_TYPE_INT64: _ClassVar[DataType]
    DATA_TYPE_UINT8: _ClassVar[DataType]
    DATA_TYPE_UINT16: _ClassVar[DataType]
    DATA_TYPE_UINT32: _ClassVar[DataType]
    DATA_TYPE_UINT64: _ClassVar[DataType]
    DATA_TYPE_BOOL: _ClassVar[DataType]
    DATA_TYPE_COMPLEX64: _ClassVar[DataType]
    DATA_TYPE_COMPLEX128: _ClassVar[DataType]
STATE_PART_UNSPECIFIED: StatePart
STATE_PART_WRAPPERS: StatePart
STATE_PART_RANDOM: StatePart
DATA_TYPE_UNSPECIFIED: DataType
DATA_TYPE_FLOAT32: DataType
DATA_TYPE_FLOAT64: DataType
DATA_TYPE_FLOAT16: DataType
DATA_TYPE_INT8: DataType
DATA_TYPE_INT16: DataType
DATA_TYPE_INT32: DataType
DATA_TYPE_INT64: DataType
DATA_TYPE_UINT8: DataType
DATA_TYPE_UINT16: DataType
DATA_TYPE_UINT32: DataType
DATA_TYPE_UINT64: DataType
DATA_TYPE_BOOL: DataType
DATA_TYPE_COMPLEX64: DataType
DATA_TYPE_COMPLEX128: DataType

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Request(_message.Message):
    __slots__ = ("step", "reset", "open", "configure", "get_data", "render", "get_state", "set_state", "get_output", "use_attribute", "heartbeat", "use_arrays", "together")
    STEP_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    CONFIGURE_FIELD_NUMBER: _ClassVar[int]
    GET_DATA_FIELD_NUMBER: _ClassVar[int]
    RENDER_FIELD_NUMBER: _ClassVar[int]
    GET_STATE_FIELD_NUMBER: _ClassVar[int]
    SET_STATE_FIELD_NUMBER: _ClassVar[int]
    GET_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    USE_ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    USE_ARRAYS_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    step: Step
    reset: Reset
    open: Open
    configure: Configure
    get_data: GetData
    render: Render
    get_state: GetState
    set_state: SetState
    get_output: GetOutput
    use_attribute: UseAttribute
    heartbeat: Heartbeat
    use_arrays: UseArrays
    together: Together
    def __init__(self, step: _Optional[_Union[Step, _Mapping]] = ..., reset: _Optional[_Union[Reset, _Mapping]] = ..., open: _Optional[_Union[Open, _Mapping]] = ..., configure: _Optional[_Union[Configure, _Mapping]] = ..., get_data: _Optional[_Union[GetData, _Mapping]] = ..., render: _Optional[_Union[Render, _Mapping]] = ..., get_state: _Optional[_Union[GetState, _Mapping]] = ..., set_state: _Optional[_Union[SetState, _Mapping]] = ..., get_output: _Optional[_Union[GetOutput, _Mapping]] = ..., use_attribute: _Optional[_Union[UseAttribute, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., use_arrays: _Optional[_Union[UseArrays, _Mapping]] = ..., together: _Optional[_Union[Together, _Mapping]] = ...) -> None: ...

class Response(_message.Message):
    __slots__ = ("observations", "outcome", "error", "opened", "configured", "values", "output", "compressed", "together", "spaces")
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    CONFIGURED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    COMPRESSED_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    SPACES_FIELD_NUMBER: _ClassVar[int]
    observations: bytes
    outcome: Outcome
    error: Error
    opened: Opened
    configured: Configured
    values: bytes
    output: str
    compressed: bytes
    together: Responses
    spaces: bytes
    def __init__(self, observations: _Optional[bytes] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., opened: _Optional[_Union[Opened, _Mapping]] = ..., configured: _Optional[_Union[Configured, _Mapping]] = ..., values: _Optional[bytes] = ..., output: _Optional[str] = ..., compressed: _Optional[bytes] = ..., together: _Optional[_Union[Responses, _Mapping]] = ..., spaces: _Optional[bytes] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("protocol_version", "worlds", "render_mode", "local_host", "verbatim", "crowded", "seeds", "attach_secret", "python", "follows_spaces", "first_world", "spaces_may_differ", "heartbeat_name", "core_index", "compression")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    RENDER_MODE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_HOST_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_FIELD_NUMBER: _ClassVar[int]
    CROWDED_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    ATTACH_SECRET_FIELD_NUMBER: _ClassVar[int]
    PYTHON_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_SPACES_FIELD_NUMBER: _ClassVar[int]
    FIRST_WORLD_FIELD_NUMBER: _ClassVar[int]
    SPACES_MAY_DIFFER_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_NAME_FIELD_NUMBER: _ClassVar[int]
    CORE_INDEX_FIELD_NUMBER: _ClassVar[int]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    worlds: int
    render_mode: str
    local_host: str
    verbatim: bool
    crowded: bool
    seeds: _containers.RepeatedScalarFieldContainer[int]
    attach_secret: str
    python: bool
    follows_spaces: bool
    first_world: int
    spaces_may_differ: bool
    heartbeat_name: str
    core_index: int
    compression: Compression
    def __init__(self, protocol_version: _Optional[int] = ..., worlds: _Optional[int] = ..., render_mode: _Optional[str] = ..., local_host: _Optional[str] = ..., verbatim: _Optional[bool] = ..., crowded: _Optional[bool] = ..., seeds: _Optional[_Iterable[int]] = ..., attach_secret: _Optional[str] = ..., python: _Optional[bool] = ..., follows_spaces: _Optional[bool] = ..., first_world: _Optional[int] = ..., spaces_may_differ: _Optional[bool] = ..., heartbeat_name: _Optional[str] = ..., core_index: _Optional[int] = ..., compression: _Optional[_Union[Compression, _Mapping]] = ...) -> None: ...

class Compression(_message.Message):
    __slots__ = ("unless_local",)
    UNLESS_LOCAL_FIELD_NUMBER: _ClassVar[int]
    unless_local: str
    def __init__(self, unless_local: _Optional[str] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("description", "local_lane", "wants_heartbeats", "offers_arrays", "compresses", "reports_death", "server_id", "session_key")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    LOCAL_LANE_FIELD_NUMBER: _ClassVar[int]
    WANTS_HEARTBEATS_FIELD_NUMBER: _ClassVar[int]
    OFFERS_ARRAYS_FIELD_NUMBER: _ClassVar[int]
    COMPRESSES_FIELD_NUMBER: _ClassVar[int]
    REPORTS_DEATH_FIELD_NUMBER: _ClassVar[int]
    SERVER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_KEY_FIELD_NUMBER: _ClassVar[int]
    description: Description
    local_lane: LocalLane
    wants_heartbeats: bool
    offers_arrays: bool
    compresses: bool
    reports_death: bool
    server_id: bytes
    session_key: bytes
    def __init__(self, description: _Optional[_Union[Description, _Mapping]] = ..., local_lane: _Optional[_Union[LocalLane, _Mapping]] = ..., wants_heartbeats: _Optional[bool] = ..., offers_arrays: _Optional[bool] = ..., compresses: _Optional[bool] = ..., reports_death: _Optional[bool] = ..., server_id: _Optional[bytes] = ..., session_key: _Optional[bytes] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("name", "protocol_version", "software", "agents", "multi_agent", "takes_turns", "resets_agents", "max_worlds", "parameters", "data_keys", "render_modes", "metadata", "has_state", "verbatim", "python", "sources", "render_mode", "spec", "agent_names", "space_generators", "steps_some_worlds")
    class SourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOFTWARE_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    MULTI_AGENT_FIELD_NUMBER: _ClassVar[int]
    TAKES_TURNS_FIELD_NUMBER: _ClassVar[int]
    RESETS_AGENTS_FIELD_NUMBER: _ClassVar[int]
    MAX_WORLDS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    DATA_KEYS_FIELD_NUMBER: _ClassVar[int]
    RENDER_MODES_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    HAS_STATE_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_FIELD_NUMBER: _ClassVar[int]
    PYTHON_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    RENDER_MODE_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    AGENT_NAMES_FIELD_NUMBER: _ClassVar[int]
    SPACE_GENERATORS_FIELD_NUMBER: _ClassVar[int]
    STEPS_SOME_WORLDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    protocol_version: int
    software: str
    agents: _containers.RepeatedCompositeFieldContainer[Agent]
    multi_agent: bool
    takes_turns: bool
    resets_agents: bool
    max_worlds: int
    parameters: bytes
    data_keys: _containers.RepeatedScalarFieldContainer[str]
    render_modes: _containers.RepeatedScalarFieldContainer[str]
    metadata: bytes
    has_state: bool
    verbatim: bool
    python: bool
    sources: _containers.ScalarMap[str, str]
    render_mode: str
    spec: bytes
    agent_names: bytes
    space_generators: bytes
    steps_some_worlds: bool
    def __init__(self, name: _Optional[str] = ..., protocol_version: _Optional[int] = ..., software: _Optional[str] = ..., agents: _Optional[_Iterable[_Union[Agent, _Mapping]]] = ..., multi_agent: _Optional[bool] = ..., takes_turns: _Optional[bool] = ..., resets_agents: _Optional[bool] = ..., max_worlds: _Optional[int] = ..., parameters: _Optional[bytes] = ..., data_keys: _Optional[_Iterable[str]] = ..., render_modes: _Optional[_Iterable[str]] = ..., metadata: _Optional[bytes] = ..., has_state: _Optional[bool] = ..., verbatim: _Optional[bool] = ..., python: _Optional[bool] = ..., sources: _Optional[_Mapping[str, str]] = ..., render_mode: _Optional[str] = ..., spec: _Optional[bytes] = ..., agent_names: _Optional[bytes] = ..., space_generators: _Optional[bytes] = ..., steps_some_worlds: _Optional[bool] = ...) -> None: ...

class Agent(_message.Message):
    __slots__ = ("name", "observation_space", "action_space")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_SPACE_FIELD_NUMBER: _ClassVar[int]
    ACTION_SPACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    observation_space: Space
    action_space: Space
    def __init__(self, name: _Optional[str] = ..., observation_space: _Optional[_Union[Space, _Mapping]] = ..., action_space: _Optional[_Union[Space, _Mapping]] = ...) -> None: ...

class LocalLane(_message.Message):
    __slots__ = ("port", "socket_name", "greeting", "secret")
    PORT_FIELD_NUMBER: _ClassVar[int]
    SOCKET_NAME_FIELD_NUMBER: _ClassVar[int]
    GREETING_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    port: int
    socket_name: str
    greeting: bytes
    secret: bytes
    def __init__(self, port: _Optional[int] = ..., socket_name: _Optional[str] = ..., greeting: _Optional[bytes] = ..., secret: _Optional[bytes] = ...) -> None: ...

class Reset(_message.Message):
    __slots__ = ("worlds", "options", "slots", "in_place")
    class World(_message.Message):
        __slots__ = ("index", "seed", "large_seed", "options")
        INDEX_FIELD_NUMBER: _ClassVar[int]
        SEED_FIELD_NUMBER: _ClassVar[int]
        LARGE_SEED_FIELD_NUMBER: _ClassVar[int]
        OPTIONS_FIELD_NUMBER: _ClassVar[int]
        index: int
        seed: int
        large_seed: bytes
        options: bytes
        def __init__(self, index: _Optional[int] = ..., seed: _Optional[int] = ..., large_seed: _Optional[bytes] = ..., options: _Optional[bytes] = ...) -> None: ...
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    IN_PLACE_FIELD_NUMBER: _ClassVar[int]
    worlds: _containers.RepeatedCompositeFieldContainer[Reset.World]
    options: bytes
    slots: _containers.RepeatedScalarFieldContainer[int]
    in_place: bool
    def __init__(self, worlds: _Optional[_Iterable[_Union[Reset.World, _Mapping]]] = ..., options: _Optional[bytes] = ..., slots: _Optional[_Iterable[int]] = ..., in_place: _Optional[bool] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("actions", "verbatim_actions", "slots", "reset_instead", "reset_on_end", "worlds", "in_place")
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    RESET_INSTEAD_FIELD_NUMBER: _ClassVar[int]
    RESET_ON_END_FIELD_NUMBER: _ClassVar[int]
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    IN_PLACE_FIELD_NUMBER: _ClassVar[int]
    actions: bytes
    verbatim_actions: bytes
    slots: _containers.RepeatedScalarFieldContainer[int]
    reset_instead: _containers.RepeatedScalarFieldContainer[int]
    reset_on_end: bool
    worlds: _containers.RepeatedScalarFieldContainer[int]
    in_place: InPlace
    def __init__(self, actions: _Optional[bytes] = ..., verbatim_actions: _Optional[bytes] = ..., slots: _Optional[_Iterable[int]] = ..., reset_instead: _Optional[_Iterable[int]] = ..., reset_on_end: _Optional[bool] = ..., worlds: _Optional[_Iterable[int]] = ..., in_place: _Optional[_Union[InPlace, _Mapping]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("rewards", "terminated", "truncated", "infos", "verbatim_observations", "slots", "waiting", "next_episodes", "unobserved", "in_place")
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    INFOS_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    NEXT_EPISODES_FIELD_NUMBER: _ClassVar[int]
    UNOBSERVED_FIELD_NUMBER: _ClassVar[int]
    IN_PLACE_FIELD_NUMBER: _ClassVar[int]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    terminated: _containers.RepeatedScalarFieldContainer[bool]
    truncated: _containers.RepeatedScalarFieldContainer[bool]
    infos: bytes
    verbatim_observations: bytes
    slots: _containers.RepeatedScalarFieldContainer[int]
    waiting: _containers.RepeatedScalarFieldContainer[int]
    next_episodes: Response
    unobserved: _containers.RepeatedScalarFieldContainer[int]
    in_place: bool
    def __init__(self, rewards: _Optional[_Iterable[float]] = ..., terminated: _Optional[_Iterable[bool]] = ..., truncated: _Optional[_Iterable[bool]] = ..., infos: _Optional[bytes] = ..., verbatim_observations: _Optional[bytes] = ..., slots: _Optional[_Iterable[int]] = ..., waiting: _Optional[_Iterable[int]] = ..., next_episodes: _Optional[_Union[Response, _Mapping]] = ..., unobserved: _Optional[_Iterable[int]] = ..., in_place: _Optional[bool] = ...) -> None: ...

class UseArrays(_message.Message):
    __slots__ = ("rows", "first_row", "buffers", "may_cast")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FIRST_ROW_FIELD_NUMBER: _ClassVar[int]
    BUFFERS_FIELD_NUMBER: _ClassVar[int]
    MAY_CAST_FIELD_NUMBER: _ClassVar[int]
    rows: int
    first_row: int
    buffers: int
    may_cast: bool
    def __init__(self, rows: _Optional[int] = ..., first_row: _Optional[int] = ..., buffers: _Optional[int] = ..., may_cast: _Optional[bool] = ...) -> None: ...

class InPlace(_message.Message):
    __slots__ = ("action_type", "plain_integers", "reset_ended", "buffer", "repeat")
    ACTION_TYPE_FIELD_NUMBER: _ClassVar[int]
    PLAIN_INTEGERS_FIELD_NUMBER: _ClassVar[int]
    RESET_ENDED_FIELD_NUMBER: _ClassVar[int]
    BUFFER_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    action_type: DataType
    plain_integers: bool
    reset_ended: bool
    buffer: int
    repeat: bool
    def __init__(self, action_type: _Optional[_Union[DataType, str]] = ..., plain_integers: _Optional[bool] = ..., reset_ended: _Optional[bool] = ..., buffer: _Optional[int] = ..., repeat: _Optional[bool] = ...) -> None: ...

class Configure(_message.Message):
    __slots__ = ("parameters", "check_only", "remake")
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    CHECK_ONLY_FIELD_NUMBER: _ClassVar[int]
    REMAKE_FIELD_NUMBER: _ClassVar[int]
    parameters: bytes
    check_only: bool
    remake: bool
    def __init__(self, parameters: _Optional[bytes] = ..., check_only: _Optional[bool] = ..., remake: _Optional[bool] = ...) -> None: ...

class Configured(_message.Message):
    __slots__ = ("applied", "needs_reset", "remade", "action_masks")
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    NEEDS_RESET_FIELD_NUMBER: _ClassVar[int]
    REMADE_FIELD_NUMBER: _ClassVar[int]
    ACTION_MASKS_FIELD_NUMBER: _ClassVar[int]
    applied: bytes
    needs_reset: bool
    remade: bool
    action_masks: bytes
    def __init__(self, applied: _Optional[bytes] = ..., needs_reset: _Optional[bool] = ..., remade: _Optional[bool] = ..., action_masks: _Optional[bytes] = ...) -> None: ...

class GetData(_message.Message):
    __slots__ = ("keys",)
    KEYS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, keys: _Optional[_Iterable[str]] = ...) -> None: ...

class Render(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetState(_message.Message):
    __slots__ = ("part",)
    PART_FIELD_NUMBER: _ClassVar[int]
    part: StatePart
    def __init__(self, part: _Optional[_Union[StatePart, str]] = ...) -> None: ...

class SetState(_message.Message):
    __slots__ = ("states", "part", "frozen")
    STATES_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    states: bytes
    part: StatePart
    frozen: bool
    def __init__(self, states: _Optional[bytes] = ..., part: _Optional[_Union[StatePart, str]] = ..., frozen: _Optional[bool] = ...) -> None: ...

class UseAttribute(_message.Message):
    __slots__ = ("name", "action", "layer", "worlds", "arguments")
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ACTION_UNSPECIFIED: _ClassVar[UseAttribute.Action]
        ACTION_HAS: _ClassVar[UseAttribute.Action]
        ACTION_SET: _ClassVar[UseAttribute.Action]
        ACTION_CALL: _ClassVar[UseAttribute.Action]
        ACTION_LIST_CLASSES: _ClassVar[UseAttribute.Action]
    ACTION_UNSPECIFIED: UseAttribute.Action
    ACTION_HAS: UseAttribute.Action
    ACTION_SET: UseAttribute.Action
    ACTION_CALL: UseAttribute.Action
    ACTION_LIST_CLASSES: UseAttribute.Action
    class Layer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        LAYER_UNSPECIFIED: _ClassVar[UseAttribute.Layer]
        LAYER_INNERMOST: _ClassVar[UseAttribute.Layer]
        LAYER_ONLY_OUTERMOST: _ClassVar[UseAttribute.Layer]
    LAYER_UNSPECIFIED: UseAttribute.Layer
    LAYER_INNERMOST: UseAttribute.Layer
    LAYER_ONLY_OUTERMOST: UseAttribute.Layer
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    action: UseAttribute.Action
    layer: UseAttribute.Layer
    worlds: _containers.RepeatedScalarFieldContainer[int]
    arguments: bytes
    def __init__(self, name: _Optional[str] = ..., action: _Optional[_Union[UseAttribute.Action, str]] = ..., layer: _Optional[_Union[UseAttribute.Layer, str]] = ..., worlds: _Optional[_Iterable[int]] = ..., arguments: _Optional[bytes] = ...) -> None: ...

class Together(_message.Message):
    __slots__ = ("session_keys", "requests")
    SESSION_KEYS_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    session_keys: _containers.RepeatedScalarFieldContainer[bytes]
    requests: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, session_keys: _Optional[_Iterable[bytes]] = ..., requests: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Responses(_message.Message):
    __slots__ = ("responses",)
    RESPONSES_FIELD_NUMBER: _ClassVar[int]
    responses: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, responses: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetOutput(_message.Message):
    __slots__ = ("only_if_dead",)
    ONLY_IF_DEAD_FIELD_NUMBER: _ClassVar[int]
    only_if_dead: bool
    def __init__(self, only_if_dead: _Optional[bool] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("kind", "message", "type", "traceback", "see_output")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Error.Kind]
        KIND_INVALID: _ClassVar[Error.Kind]
        KIND_DIED: _ClassVar[Error.Kind]
        KIND_REFUSED: _ClassVar[Error.Kind]
    KIND_UNSPECIFIED: Error.Kind
    KIND_INVALID: Error.Kind
    KIND_DIED: Error.Kind
    KIND_REFUSED: Error.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    SEE_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    kind: Error.Kind
    message: str
    type: str
    traceback: str
    see_output: bool
    def __init__(self, kind: _Optional[_Union[Error.Kind, str]] = ..., message: _Optional[str] = ..., type: _Optional[str] = ..., traceback: _Optional[str] = ..., see_output: _Optional[bool] = ...) -> None: ...

class Space(_message.Message):
    __slots__ = ("box", "discrete", "multi_discrete", "multi_binary", "text", "dict", "tuple", "sequence", "graph", "one_of")
    BOX_FIELD_NUMBER: _ClassVar[int]
    DISCRETE_FIELD_NUMBER: _ClassVar[int]
    MULTI_DISCRETE_FIELD_NUMBER: _ClassVar[int]
    MULTI_BINARY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DICT_FIELD_NUMBER: _ClassVar[int]
    TUPLE_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    ONE_OF_FIELD_NUMBER: _ClassVar[int]
    box: BoxSpace
    discrete: DiscreteSpace
    multi_discrete: MultiDiscreteSpace
    multi_binary: MultiBinarySpace
    text: TextSpace
    dict: DictSpace
    tuple: TupleSpace
    sequence: SequenceSpace
    graph: GraphSpace
    one_of: OneOfSpace
    def __init__(self, box: _Optional[_Union[BoxSpace, _Mapping]] = ..., discrete: _Optional[_Union[DiscreteSpace, _Mapping]] = ..., multi_discrete: _Optional[_Union[MultiDiscreteSpace, _Mapping]] = ..., multi_binary: _Optional[_Union[MultiBinarySpace, _Mapping]] = ..., text: _Optional[_Union[TextSpace, _Mapping]] = ..., dict: _Optional[_Union[DictSpace, _Mapping]] = ..., tuple: _Optional[_Union[TupleSpace, _Mapping]] = ..., sequence: _Optional[_Union[SequenceSpace, _Mapping]] = ..., graph: _Optional[_Union[GraphSpace, _Mapping]] = ..., one_of: _Optional[_Union[OneOfSpace, _Mapping]] = ...) -> None: ...

class BoxSpace(_message.Message):
    __slots__ = ("data_type", "shape", "low", "high")
    DATA_TYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    data_type: DataType
    shape: _containers.RepeatedScalarFieldContainer[int]
    low: bytes
    high: bytes
    def __init__(self, data_type: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., low: _Optional[bytes] = ..., high: _Optional[bytes] = ...) -> None: ...

class DiscreteSpace(_message.Message):
    __slots__ = ("n", "start", "data_type")
    N_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    DATA_TYPE_FIELD_NUMBER: _ClassVar[int]
    n: int
    start: int
    data_type: DataType
    def __init__(self, n: _Optional[int] = ..., start: _Optional[int] = ..., data_type: _Optional[_Union[DataType, str]] = ...) -> None: ...

class MultiDiscreteSpace(_message.Message):
    __slots__ = ("data_type", "shape", "n", "start")
    DATA_TYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    N_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    data_type: DataType
    shape: _containers.RepeatedScalarFieldContainer[int]
    n: _containers.RepeatedScalarFieldContainer[int]
    start: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, data_type: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., n: _Optional[_Iterable[int]] = ..., start: _Optional[_Iterable[int]] = ...) -> None: ...

class MultiBinarySpace(_message.Message):
    __slots__ = ("shape", "from_length")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    FROM_LENGTH_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    from_length: bool
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., from_length: _Optional[bool] = ...) -> None: ...

class TextSpace(_message.Message):
    __slots__ = ("min_length", "max_length", "characters")
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    min_length: int
    max_length: int
    characters: str
    def __init__(self, min_length: _Optional[int] = ..., max_length: _Optional[int] = ..., characters: _Optional[str] = ...) -> None: ...

class DictSpace(_message.Message):
    __slots__ = ("entries", "sort_keys")
    class Entry(_message.Message):
        __slots__ = ("key", "space", "other_key")
        KEY_FIELD_NUMBER: _ClassVar[int]
        SPACE_FIELD_NUMBER: _ClassVar[int]
        OTHER_KEY_FIELD_NUMBER: _ClassVar[int]
        key: str
        space: Space
        other_key: bytes
        def __init__(self, key: _Optional[str] = ..., space: _Optional[_Union[Space, _Mapping]] = ..., other_key: _Optional[bytes] = ...) -> None: ...
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    SORT_KEYS_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[DictSpace.Entry]
    sort_keys: bool
    def __init__(self, entries: _Optional[_Iterable[_Union[DictSpace.Entry, _Mapping]]] = ..., sort_keys: _Optional[bool] = ...) -> None: ...

class TupleSpace(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Space]
    def __init__(self, items: _Optional[_Iterable[_Union[Space, _Mapping]]] = ...) -> None: ...

class SequenceSpace(_message.Message):
    __slots__ = ("item", "stack")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    item: Space
    stack: bool
    def __init__(self, item: _Optional[_Union[Space, _Mapping]] = ..., stack: _Optional[bool] = ...) -> None: ...

class GraphSpace(_message.Message):
    __slots__ = ("node", "edge")
    NODE_FIELD_NUMBER: _ClassVar[int]
    EDGE_FIELD_NUMBER: _ClassVar[int]
    node: Space
    edge: Space
    def __init__(self, node: _Optional[_Union[Space, _Mapping]] = ..., edge: _Optional[_Union[Space, _Mapping]] = ...) -> None: ...

class OneOfSpace(_message.Message):
    __slots__ = ("choices",)
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    choices: _containers.RepeatedCompositeFieldContainer[Space]
    def __init__(self, choices: _Optional[_Iterable[_Union[Space, _Mapping]]] = ...) -> None: ...
