extends Reference
## Calls the scene's `get_data` methods, and makes observations of what they give.

const _Nodes = preload("nodes.gd")
const _Samples = preload("samples.gd")
const _Spaces = preload("spaces.gd")

const AGENT = "agent_data"
const WORLD = "world_data"

## Why the last call failed.
var problem := ""
var request := []
var schema = null
var world = null
## What the world gave at the last [method look_at_world].
var world_data = null

var _samples = _Samples.new()


## Reads the world's data, which every agent's observation then shares.
func look_at_world() -> void:
	world_data = read(world, WORLD, request)


## The agent's observation, or null if it does not fit. The first one settles the space.
func observe(slot):
	return combine(slot, read(slot.source, AGENT, request))


## As [method observe], given what [method read] gave for the agent.
func combine(slot, own):
	var space: Dictionary = slot.observation_space
	if space.empty():
		space = _space_of(own)
		slot.observation_space = space
		if space.get("dtype", "") == "float32":
			slot.float_count = space["shape"][0]
	if space.empty():
		var text := "%s observes nothing: get_data must return an array of floats or fill its storage."
		problem = text % slot.name
		return null
	var value = own
	if space.has("parts"):
		value = {AGENT: content(own), WORLD: content(world_data)}
	elif world_data != null:
		# One of the two gave nothing at first. If both give data now, this fits no space.
		value = world_data if own == null else {AGENT: own, WORLD: world_data}
	var observation = _samples.conform(space, value, "observation")
	if observation == null:
		problem = "%s's %s." % [slot.name, _samples.problem]
		if problem.ends_with("is missing."):
			problem += " Check that get_data runs to its end."
		elif _samples.found_nan:
			problem = problem.trim_suffix(".") + _source_of_nan(slot) + "."
	return observation


## What a node's `get_data` returned, or else the storage that it filled, or else null.
func read(node, part: String, keys: Array):
	if not is_instance_valid(node):
		return null
	if schema == null:
		return node.get_data(keys, null)
	var storage = schema.new_storage(part)
	var returned = node.get_data(keys, storage)
	if storage == null or storage.fields.empty():
		return returned
	if returned != null:
		push_error("worldbridge: %s's get_data both fills its storage and returns data." % node.name)
	return storage


## What [method read] gave, as plain values.
static func content(data):
	if data is Object and "fields" in data:
		return data.fields
	return {} if data == null else data


static func _source_of_nan(slot) -> String:
	var source: String = slot.observed.find_nan()
	if source == "":  # A script may read any sensor on the body that carries the agent.
		var sensors := _Nodes.sensors(slot.agent)
		for sensor in sensors if sensors else _Nodes.sensors(slot.agent.get_parent()):
			var index := _Samples.find_nan(sensor.read())
			if index >= 0:
				source = "index %d of %s" % [index, sensor.name]
	return "" if source == "" else ", which is " + source


func _space_of(own) -> Dictionary:
	var entries := {}
	var from_storage := false
	var parts := {AGENT: own, WORLD: world_data}
	for part in parts:
		var data = parts[part]
		if data is Object and "fields" in data:
			from_storage = true
			entries[part] = _Spaces.of_message(data.fields, schema.PARTS[part], schema.TYPES)
		elif not _Spaces.is_blank(content(data)):
			entries[part] = _Spaces.of_value(data)
	if from_storage or entries.size() == 2:
		return {"kind": "dict", "entries": entries, "parts": true}
	return entries.values()[0] if entries.size() == 1 else {}
