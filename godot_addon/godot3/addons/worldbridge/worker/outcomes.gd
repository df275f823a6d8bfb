extends Reference
## Writes the response to a step or a reset.

const _AgentRegistry = preload("../scene/agent_registry.gd")
const _AgentSlot = preload("../scene/agent_slot.gd")
const _Arena = preload("../scene/arena.gd")
const _Compat = preload("../engine.gd")
const _Samples = preload("../scene/samples.gd")
const _ValueWriter = preload("value_writer.gd")
const _Wire = preload("wire.gd")

## Why the last call failed.
var problem := ""
## The count of steps since the last reset of the whole scene.
var step := 0

var _registry: _AgentRegistry
var _writer = _ValueWriter.new()
var _observations := StreamPeerBuffer.new()
var _rewards := StreamPeerBuffer.new()

# What [method set_rows] works out, for as many steps as the rows stay as they are.
var _slots := []
var _arenas := []
var _reward_sources := []
var _is_step := false
var _are_floats := false
var _has_infos := false
var _rewards_head := PoolByteArray()
var _tail := PoolByteArray()
# The last heads written, by the size of what followed them.
var _observations_head := [-1, null]
var _outcome_head := [-1, null]


func _init(registry: _AgentRegistry) -> void:
	_registry = registry


## Says whose rows [method write] gives, and takes down which of them have ended or are waiting.
func set_rows(slots: Array, is_step: bool) -> void:
	_slots = slots
	_is_step = is_step
	_are_floats = true
	_has_infos = false
	_arenas.clear()
	_reward_sources.clear()
	var terminated := PoolByteArray()
	var truncated := PoolByteArray()
	var indices := []
	var waiting := []
	var last_arena := -1
	for slot in slots:
		if slot.arena != last_arena and slot.agent != null:
			last_arena = slot.arena
			var arena: _Arena = _registry.arenas[last_arena]
			_are_floats = _are_floats and arena.observer.schema == null
			if arena.observer.world != null or not arena.bodies.rays.empty():
				_arenas.append(arena)
		if is_step and slot.reward_sources != null:
			_reward_sources.append(slot.reward_sources)
		_are_floats = _are_floats and slot.float_count >= 0 and slot.agent != null
		_has_infos = _has_infos or slot.has_info or (is_step and not slot.components.empty())
		terminated.append(int(slot.terminated))
		truncated.append(int(slot.truncated))
		indices.append(slot.index)
		if slot.on_request and not slot.asked and not (is_step and slot.has_ended()):
			waiting.append(slot.index)
	_rewards_head = _Wire.head(1, 8 * slots.size()) if is_step else PoolByteArray()
	_tail = _Wire.sized(2, terminated) + _Wire.sized(3, truncated) if is_step else PoolByteArray()
	if _registry.trained.size() > 1:
		_tail += _Wire.integers(6, indices) + _Wire.integers(7, waiting)


## A step's response, from its [method write_parts], with that of the restart that followed it.
static func with_next_episodes(parts: Array, restart: PoolByteArray) -> PoolByteArray:
	return _Wire.sized(1, parts[0]) + _Wire.sized(2, parts[1] + _Wire.sized(8, restart))


## The response, or null.
func write():
	var parts = write_parts()
	if parts == null:
		return null
	var observations: PoolByteArray = parts[0]
	var outcome: PoolByteArray = parts[1]
	if observations.size() != _observations_head[0]:
		_observations_head = [observations.size(), _Wire.head(1, observations.size())]
	if outcome.size() != _outcome_head[0]:
		_outcome_head = [outcome.size(), _Wire.head(2, outcome.size())]
	return _observations_head[1] + observations + _outcome_head[1] + outcome


## The packed observations and the Outcome message, or null.
func write_parts():
	var is_plain := _are_floats
	for arena in _arenas:
		arena.look()
		is_plain = is_plain and arena.observer.world_data == null
	for sources in _reward_sources:
		sources.pay()
	var observations = _observe_floats() if is_plain else _observe()
	var infos = _infos() if _has_infos and observations != null else PoolByteArray()
	if observations == null or infos == null:
		return null
	_rewards.clear()
	if _is_step:
		for slot in _slots:
			var reward: float = slot.reward
			if is_nan(reward):
				return _fail("%s's reward is NaN." % slot.name)
			_rewards.put_double(reward)
			slot.reward = 0.0
	return [observations, _rewards_head + _rewards.data_array + _tail + infos]


# The usual case, with as few calls as can be: each costs as much as the work, and so does
# checking that a loop's variable has a script's type.
func _observe_floats():
	var floats := PoolRealArray()
	var arenas := _registry.arenas
	for slot in _slots:
		var own = slot.source.get_data(slot.request, null)
		if own is Array:
			own = _Samples.as_floats(own)
		if not (own is PoolRealArray and own.size() == slot.float_count):
			own = arenas[slot.arena].observer.combine(slot, own)
			if own == null:
				return _fail(arenas[slot.arena].observer.problem)
		slot.last_observation = own
		floats.append_array(own)
	if _Compat.has_nan(floats):
		for slot in _slots:
			if arenas[slot.arena].observer.combine(slot, slot.last_observation) == null:
				return _fail(arenas[slot.arena].observer.problem)
	return _Compat.float_bytes(floats)


func _observe():
	_observations.clear()
	for slot in _slots:
		var observer: Reference = _registry.arenas[slot.arena].observer
		# A node that the game has freed ends with the last thing that it saw.
		if slot.agent != null:
			var observation = observer.observe(slot)
			if observation == null:
				return _fail(observer.problem)
			slot.last_observation = observation
		_Samples.pack(slot.observation_space, slot.last_observation, _observations)
	return _observations.data_array


func _fail(reason: String):
	problem = ("in step %d, " % step if _is_step else "at the reset, ") + reason
	return null


func _infos():
	var rows := []
	for slot in _slots:
		var info = slot.agent.get_info() if slot.has_info and slot.agent != null else {}
		if not info is Dictionary:
			problem = "%s's get_info must return a Dictionary." % slot.name
			return null
		if _is_step and not slot.components.empty():
			info = info.duplicate()
			info["reward_components"] = slot.take_components()
		rows.append(info)
	var encoded = _writer.encode(rows)
	if encoded == null:
		problem = "get_info's result cannot be sent: %s." % _writer.problem
		return null
	return _Wire.sized(4, encoded)
